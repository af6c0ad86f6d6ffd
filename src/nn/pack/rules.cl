// The batches, the dropout and the update of a pack. Each is a function of the member and the step alone, so that a run
// can pause anywhere, and members can train apart. The CPU's back end includes this file too.

#include "core/scramble.cl"

// The place, in the pack's order of rows, of the `draw`-th row that a member trains on. Each epoch is a new shuffle of
// the `kept` places outside the held-out ones. It is a bijection on a power of two, repeated until it lands in range.
TD_FUNCTION i64 drawn_place(u64 seed, i64 draw, i64 kept, i64 held_begin, i64 held_rows) {
  int bits = 2;
  while ((i64)1 << bits < kept) ++bits;
  const u64 mask = ((u64)1 << bits) - 1, key = scrambled(seed + (u64)(draw / kept));
  u64 place = (u64)(draw % kept);
  do {
    for (int round = 0; round < 3; ++round) {
      place = (place * 0x9e3779b1U + (key >> 16 * round)) & mask;
      place ^= place >> (bits + 1) / 2;
    }
  } while (place >= (u64)kept);
  return (i64)place + ((i64)place < held_begin ? 0 : held_rows);
}

// A unit is dropped if dropout_draw(key + its place in the batch's values), which is below 2^24, is below the dropout
// times that.
#define DROPOUT_FIRST_FACTOR 0x9e3779b1U
#define DROPOUT_SECOND_FACTOR 0x85ebca77U

TD_FUNCTION u32 dropout_key(u64 seed, i64 step, int layer) {
  return (u32)scrambled(scrambled(~seed + (u64)step) + (u64)layer);
}

TD_FUNCTION u32 dropout_draw(u32 number) {
  number *= DROPOUT_FIRST_FACTOR;
  return (number ^ (number >> 15)) * DROPOUT_SECOND_FACTOR >> 8;
}

// AdamW (Loshchilov and Hutter 2019). `step` is the rate with Adam's correction for its moments' start at zero, and
// `shrink` is what the decoupled decay leaves of a weight.
TD_FUNCTION void adamw(TD_GLOBAL real* weight, TD_GLOBAL real* mean, TD_GLOBAL real* square, real gradient, real step,
                       real shrink, real beta1, real beta2) {
  *mean = beta1 * *mean + (1 - beta1) * gradient;
  *square = beta2 * *square + (1 - beta2) * gradient * gradient;
  *weight = shrink * *weight - step * *mean / (sqrt(*square) + (real)1e-9);
}
