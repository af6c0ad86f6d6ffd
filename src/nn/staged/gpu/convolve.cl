// A convolution as an implicit product of patches and weights, in one of three modes.
//
//   FORWARD  outputs = activation(maxpool(patches of inputs * weights + biases)), and the winners.
//   JVP      change = patches of inputs * direction + patches of the inputs' change * weights, at the winners.
//   VJP      the inputs' deltas = the winners' deltas that each input fed * weights.
//
// With TALLIES, the epilogue also sums the results for a batch normalisation, in one part for each team's places. A VJP
// then goes back through the normalisation's activation, from its sums. staged/normalization.h has the terms.
//
// Work:    a team takes 8 foursomes of places by COLUMN_BLOCKS x 32 channels.
// Defines: those of patches.cl; MODE, ACTIVATION, ACTIVATION_BELOW, TALLIES.
// Layout:  `pack` writes weights in the lanes' order, [column block][step][column % 4][column / 4][quad], then biases.

#include "nn/staged/gpu/patches.cl"
#include "nn/staged/normalization.cl"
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

// The lanes' own tallies are [tally][block][channel % 8][work-item]. The pitch keeps add_tallies() from bank conflicts.
#define TALLY_PITCH (BLOCK_GROUP_SIZE + 4)
#define TALLY_SIZE (COLUMN_BLOCKS * 8 * TALLY_PITCH)

// Tallies a lane's results for four channels. In a VJP it first turns them into the deltas of y.
TD_FUNCTION void tally(real* results, Place first, int channel, bool exists, TD_GLOBAL const real* sums_below,
                       TD_GLOBAL const real* factors, TD_LOCAL real* own) {
  Quad scale, offset, sum = {{0}}, product_sum = {{0}};
  if (IS_VJP) scale = *(TD_GLOBAL const Quad*)(factors + SCALE * factor_pitch(COLUMNS) + channel);
  if (IS_VJP) offset = *(TD_GLOBAL const Quad*)(factors + OFFSET * factor_pitch(COLUMNS) + channel);
  TD_UNROLL
  for (int slot = 0; slot < RESULTS; ++slot) {
    Quad z;
    if (IS_VJP) z = quad_at(sums_below, result_offset(place_in(first, slot), channel), channel, COLUMNS);
    TD_UNROLL
    for (int i = 0; i < 4; ++i) {
      real* result = results + 8 * slot + i;
      const real factor = IS_VJP ? fma(z.at[i], scale.at[i], offset.at[i]) : *result;
      if (IS_VJP) *result *= activation_slope(ACTIVATION_BELOW, factor, activate(ACTIVATION_BELOW, factor));
      sum.at[i] += *result;
      product_sum.at[i] = fma(*result, factor, product_sum.at[i]);
    }
  }
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    own[i * TALLY_PITCH] = exists ? sum.at[i] : 0;
    own[i * TALLY_PITCH + TALLY_SIZE] = exists ? product_sum.at[i] : 0;
  }
}

// A lane adds up one channel of each block, from the eight lanes that hold it.
TD_FUNCTION void add_tallies(TD_LOCAL const real* of_team, int lane, int first_block, TD_GLOBAL real* part) {
  TD_UNROLL
  for (int i = 0; i < 2 * COLUMN_BLOCKS; ++i) {
    real sum = 0;
    TD_UNROLL
    for (int row = 0; row < 8; ++row) sum += of_team[(8 * i + lane % 8) * TALLY_PITCH + 4 * row + lane / 8];
    const int channel = (first_block + i % COLUMN_BLOCKS) * BLOCK_SIDE + lane;
    if (channel < COLUMNS) part[i / COLUMN_BLOCKS * COLUMNS + channel] = sum;
  }
}

// Only a JVP may have a second source and weights, if `sources` is 2, or may stop at the sums.
TD_KERNEL(BLOCK_KERNEL)
void convolve(TD_GLOBAL const real* TD_RESTRICT source, TD_GLOBAL const real* TD_RESTRICT weights,
              TD_GLOBAL const real* TD_RESTRICT second_source, TD_GLOBAL const real* TD_RESTRICT second_weights,
              int sources, int stops_at_sums, int foursomes, TD_GLOBAL const real* TD_RESTRICT values,
              TD_GLOBAL Winner* TD_RESTRICT winners, TD_GLOBAL real* TD_RESTRICT results,
              TD_GLOBAL const real* TD_RESTRICT factors, TD_GLOBAL real* TD_RESTRICT tallies) {
#if TALLIES
  TD_SHARED real lane_tallies[2 * TALLY_SIZE];
#endif
  const u32 team = (u32)(global_id() / TD_TEAM_SIZE);
  const int lane = local_id() % TD_TEAM_SIZE;
  const int first_block = team % COLUMN_TEAMS * COLUMN_BLOCKS, team_foursome = team / COLUMN_TEAMS * 8;
  if (!TALLIES && team_foursome >= foursomes) return;  // With tallies, a spare team must reach the barrier.
  const int foursome = team_foursome + first_row(lane) / 4;
  const Place first = foursome_at(min(foursome, foursomes - 1), HEIGHT, WIDTH);

  real sums[COLUMN_BLOCKS * BLOCK_ENTRIES] = {0};
  TD_ROLLED
  for (int pass = 0; pass < (MODE == JVP ? sources : 1); ++pass) {
    TD_GLOBAL const Quad* packed = (TD_GLOBAL const Quad*)(pass == 0 ? weights : second_weights);
    multiply(lane, first, pass == 0 ? source : second_source, winners, packed + first_block * STEPS * QUADS_PER_STEP,
             sums);
  }

  const int activation = TALLIES                        ? LINEAR
                         : IS_VJP                       ? ACTIVATION_BELOW
                         : MODE == JVP && stops_at_sums ? LINEAR
                                                        : ACTIVATION;
  const int channel = first_block * BLOCK_SIDE + first_column(lane);
  // Every load comes before the first store, so that the waits overlap.
  u32 words[2 * COLUMN_BLOCKS];
  TD_UNROLL
  for (int i = 0; i < 2 * COLUMN_BLOCKS; ++i) {
    words[i] = finish(sums + i / 2 * BLOCK_ENTRIES + i % 2 * 4, first, channel + i / 2 * BLOCK_SIDE + i % 2 * 4,
                      weights + PACKED_WEIGHTS, activation, values, winners);
#if TALLIES
    tally(sums + i / 2 * BLOCK_ENTRIES + i % 2 * 4, first, channel + i / 2 * BLOCK_SIDE + i % 2 * 4,
          foursome < foursomes, values, factors, lane_tallies + 4 * i * TALLY_PITCH + local_id());
#endif
  }
  TD_UNROLL
  for (int i = 0; i < 2 * COLUMN_BLOCKS; ++i) {
    const int own = channel + i / 2 * BLOCK_SIDE + i % 2 * 4;
    if (foursome >= foursomes || own >= COLUMNS) continue;
    store_results(sums + i / 2 * BLOCK_ENTRIES + i % 2 * 4, words[i], first, own, winners, results);
  }
#if TALLIES
  group_sync();
  if (team_foursome >= foursomes) return;
  add_tallies(lane_tallies + local_id() - lane, lane, first_block, tallies + (i64)(team / COLUMN_TEAMS) * 2 * COLUMNS);
#endif
}
