// A convolution as an implicit product of patches and weights, in one of three modes.
//
//   FORWARD  outputs = activation(maxpool(patches of inputs * weights + biases)), and the winners.
//   JVP      change = patches of inputs * direction + patches of the inputs' change * weights, at the winners.
//   VJP      the inputs' deltas = the winners' deltas that each input fed * weights.
//
// Work:    a team takes 8 foursomes of places by COLUMN_BLOCKS x 32 channels.
// Defines: those of patches.cl; MODE, ACTIVATION, ACTIVATION_BELOW.
// Layout:  `pack` writes weights in the lanes' order, [column block][step][column % 4][column / 4][quad], then biases.

#include "nn/staged/gpu/patches.cl"
#include "nn/staged/stage_ops.cl"

#define IS_VJP (MODE == VJP)
#define SOURCE_CHANNELS (IS_VJP ? FILTERS : CHANNELS)
#define COLUMNS (IS_VJP ? CHANNELS : FILTERS)
#define HEIGHT (IS_VJP ? IN_HEIGHT : SUM_HEIGHT)
#define WIDTH (IS_VJP ? IN_WIDTH : SUM_WIDTH)
#define RESULTS (POOLED && !IS_VJP ? 1 : 4)  // The number of results from one foursome.
#define COLUMN_TEAMS CEIL_DIV(COLUMNS, BLOCK_SIDE* COLUMN_BLOCKS)
#define STEPS CEIL_DIV(KERNEL_Y* KERNEL_X* SOURCE_CHANNELS, BLOCK_DEPTH)
#define QUADS_PER_STEP (BLOCK_SIDE * BLOCK_DEPTH / 4)
// Packed weights have an even number of column blocks, so they suit either COLUMN_BLOCKS.
#define PACKED_COLUMNS ROUND_UP(COLUMNS, 2 * BLOCK_SIDE)
#define PACKED_WEIGHTS (PACKED_COLUMNS * (i64)STEPS * BLOCK_DEPTH)

// With whole steps of channels, a run of steps takes the same channels along one line of the kernel. It is unrolled, so
// neighbouring places share their loads. Unrolling the whole kernel would spill registers.
#define IS_WIDE (SOURCE_CHANNELS % BLOCK_DEPTH == 0)
#define RUN (IS_WIDE ? KERNEL_X : 1)

// The first of a quad's terms, for step `run` * RUN + `step`.
TD_FUNCTION Term first_term(int run, int step, int quad) {
  if (!IS_WIDE) return term_at(run * BLOCK_DEPTH + 4 * quad, SOURCE_CHANNELS);
  const Term term = {run % KERNEL_Y, step, run / KERNEL_Y * BLOCK_DEPTH + 4 * quad};
  return term;
}

// A work-item per packed value.
TD_KERNEL(TD_GROUP_SIZE) void pack(TD_GLOBAL const real* weights, TD_GLOBAL real* packed) {
  const i64 at = global_id();
  if (at >= PACKED_WEIGHTS) {
    const i64 column = at - PACKED_WEIGHTS;
    if (column < PACKED_COLUMNS) packed[at] = !IS_VJP && column < FILTERS ? weights[FILTERS * FAN_IN + column] : 0;
    return;
  }
  const u32 quad = (u32)(at / 4), i = (u32)at % 4, step = quad / QUADS_PER_STEP % STEPS;
  const int column = quad / QUADS_PER_STEP / STEPS * BLOCK_SIDE + quad / 4 % 8 * 4 + quad / 32 % 4;
  Term term = first_term(step / RUN, step % RUN, quad % 4);
  term = term_at((term.y * KERNEL_X + term.x) * SOURCE_CHANNELS + term.channel + i, SOURCE_CHANNELS);
  const int filter = IS_VJP ? term.channel : column, channel = IS_VJP ? column : term.channel;
  const bool exists = column < COLUMNS && term.y < KERNEL_Y;
  packed[at] = exists ? as_operand(weights[filter * FAN_IN + (term.y * KERNEL_X + term.x) * CHANNELS + channel]) : 0;
}

// The sum that took the input through this place of the kernel, or one outside the image.
TD_FUNCTION Place sum_fed_by(Place input, Term term) {
  const u32 y = input.y + PAD_Y - term.y, x = input.x + PAD_X - term.x;
  const bool is_met = y % STRIDE_Y == 0 && x % STRIDE_X == 0 && term.y < KERNEL_Y;
  const Place sum = {input.image, is_met ? (int)(y / STRIDE_Y) : -1, (int)(x / STRIDE_X)};
  return sum;
}

TD_FUNCTION Quad delta_quad(TD_GLOBAL const real* deltas, TD_GLOBAL const Winner* winners, Place input, Term first,
                            int first_number) {
  Quad quad;
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Term term = FILTERS % 4 == 0 ? first : term_at(first_number + i, FILTERS);
    const Place sum = sum_fed_by(input, term);
    const int offset = output_offset(sum, term.channel), within = FILTERS % 4 == 0 ? i : 0;
    const real delta = quad_at(deltas, offset, term.channel, FILTERS).at[within];
    const bool counts =
        !POOLED || has_won(winners_at(winners, offset, term.channel), within, (sum.x & 1) * 2 + (sum.y & 1));
    quad.at[i] = counts ? as_operand(delta) : 0;
  }
  return quad;
}

TD_FUNCTION void multiply(int lane, Place first, TD_GLOBAL const real* source, TD_GLOBAL const Winner* winners,
                          TD_GLOBAL const Quad* weights, real* sums) {
  weights += operand_column(lane) + first_quad(lane);
#pragma unroll(RUN > 1 || LANE_QUADS > 1 ? 1 : 4)
  for (int run = 0; run < STEPS / RUN; ++run) {
    TD_ROLLED
    for (int q = 0; q < LANE_QUADS; ++q) {
      TD_UNROLL
      for (int step = 0; step < RUN; ++step) {
        const int quad = first_quad(lane) + q, number = run * BLOCK_DEPTH + 4 * quad;
        const Term term = first_term(run, step, quad);
        Quad a[4], b[OPERAND_COLUMNS * COLUMN_BLOCKS];
        TD_UNROLL
        for (int i = 0; i < 4; ++i) {
          const Place place = place_in(first, i);
          a[i] = IS_VJP ? delta_quad(source, winners, place, term, number) : patch_quad(source, place, term, number);
        }
        TD_UNROLL
        for (int i = 0; i < OPERAND_COLUMNS * COLUMN_BLOCKS; ++i) {
          const int block = i / OPERAND_COLUMNS, column = i % OPERAND_COLUMNS;
          b[i] = weights[(block * STEPS + run * RUN + step) * QUADS_PER_STEP + column % 4 * 32 + column / 4 * 4 + q];
        }
        TD_UNROLL
        for (int i = 0; i < COLUMN_BLOCKS; ++i) block_product(sums + i * BLOCK_ENTRIES, a, b + i * OPERAND_COLUMNS);
      }
    }
  }
}

// Pools four filters' sums, which are 8 apart for the window's places, into the first place's. A JVP is given the
// winners, and a forward pass finds and returns them.
TD_FUNCTION u32 pool(real* sums, u32 winners) {
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    u32 winner = 0;
    TD_UNROLL
    for (int slot = 1; slot < 4; ++slot) {
      const real sum = sums[8 * slot + i];
      const bool wins = MODE == JVP ? has_won(winners, i, slot) : sum > sums[i] || sum != sum;
      sums[i] = wins ? sum : sums[i];
      winner = wins ? slot : winner;
    }
    if (MODE == FORWARD) winners |= winner << 8 * i;
  }
  return winners;
}

// Where a place's result goes, or -1.
TD_FUNCTION int result_offset(Place place, int channel) {
  if (!IS_VJP) return output_offset(place, channel);
  return channel < CHANNELS ? ((place.image * IN_HEIGHT + place.y) * IN_WIDTH + place.x) * CHANNELS + channel : -1;
}

// Turns the sums of four channels into results, in place. `values` are what the activation made of the same sums.
TD_FUNCTION u32 finish(real* sums, Place first, int channel, TD_GLOBAL const real* biases, int activation,
                       TD_GLOBAL const real* values, TD_GLOBAL const Winner* winners) {
  u32 word = RESULTS == 1 && MODE == JVP ? winners_at(winners, result_offset(first, channel), channel) : 0;
  if (RESULTS == 1) word = pool(sums, word);
  const Quad bias = *(TD_GLOBAL const Quad*)(biases + channel);
  TD_UNROLL
  for (int slot = 0; slot < RESULTS; ++slot) {
    const int offset = result_offset(place_in(first, slot), channel);
    const Quad value = MODE == FORWARD ? bias : quad_at(values, offset, channel, COLUMNS);
    TD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const real sum = sums[8 * slot + i] + (IS_VJP ? 0 : bias.at[i]);
      sums[8 * slot + i] =
          MODE == FORWARD ? activate(activation, sum) : activation_backward(activation, sum, value.at[i]);
    }
  }
  return word;
}

TD_FUNCTION void store_results(const real* sums, u32 word, Place first, int channel, TD_GLOBAL Winner* winners,
                               TD_GLOBAL real* results) {
  TD_UNROLL
  for (int slot = 0; slot < RESULTS; ++slot) {
    const Quad quad = {{sums[8 * slot], sums[8 * slot + 1], sums[8 * slot + 2], sums[8 * slot + 3]}};
    store_quad(results, result_offset(place_in(first, slot), channel), channel, COLUMNS, quad);
  }
  if (MODE != FORWARD || !POOLED) return;
  winners += result_offset(first, channel);
  if (FILTERS % 4 == 0) *(TD_GLOBAL u32*)winners = word;
  for (int i = 0; FILTERS % 4 != 0 && i < min(4, FILTERS - channel); ++i) winners[i] = (Winner)(word >> 8 * i);
}

// Only a JVP may have a second source and weights, if `sources` is 2, or may stop at the sums.
TD_KERNEL(BLOCK_KERNEL)
void convolve(TD_GLOBAL const real* TD_RESTRICT source, TD_GLOBAL const real* TD_RESTRICT weights,
              TD_GLOBAL const real* TD_RESTRICT second_source, TD_GLOBAL const real* TD_RESTRICT second_weights,
              int sources, int stops_at_sums, int foursomes, TD_GLOBAL const real* TD_RESTRICT values,
              TD_GLOBAL Winner* TD_RESTRICT winners, TD_GLOBAL real* TD_RESTRICT results) {
  const u32 team = (u32)(global_id() / TD_TEAM_SIZE);
  const int lane = local_id() % TD_TEAM_SIZE;
  const int first_block = team % COLUMN_TEAMS * COLUMN_BLOCKS, team_foursome = team / COLUMN_TEAMS * 8;
  if (team_foursome >= foursomes) return;
  const int foursome = team_foursome + first_row(lane) / 4;
  const Place first = foursome_at(min(foursome, foursomes - 1), HEIGHT, WIDTH);

  real sums[COLUMN_BLOCKS * BLOCK_ENTRIES] = {0};
  TD_ROLLED
  for (int pass = 0; pass < (MODE == JVP ? sources : 1); ++pass) {
    TD_GLOBAL const Quad* packed = (TD_GLOBAL const Quad*)(pass == 0 ? weights : second_weights);
    multiply(lane, first, pass == 0 ? source : second_source, winners, packed + first_block * STEPS * QUADS_PER_STEP,
             sums);
  }

  const int activation = IS_VJP ? ACTIVATION_BELOW : MODE == JVP && stops_at_sums ? LINEAR : ACTIVATION;
  const int channel = first_block * BLOCK_SIDE + first_column(lane);
  // Every load comes before the first store, so that the waits overlap.
  u32 words[2 * COLUMN_BLOCKS];
  TD_UNROLL
  for (int i = 0; i < 2 * COLUMN_BLOCKS; ++i) {
    words[i] = finish(sums + i / 2 * BLOCK_ENTRIES + i % 2 * 4, first, channel + i / 2 * BLOCK_SIDE + i % 2 * 4,
                      weights + PACKED_WEIGHTS, activation, values, winners);
  }
  TD_UNROLL
  for (int i = 0; i < 2 * COLUMN_BLOCKS; ++i) {
    const int own = channel + i / 2 * BLOCK_SIDE + i % 2 * 4;
    if (foursome >= foursomes || own >= COLUMNS) continue;
    store_results(sums + i / 2 * BLOCK_ENTRIES + i % 2 * 4, words[i], first, own, winners, results);
  }
}
