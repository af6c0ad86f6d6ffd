// A convolution's gradient, as an implicit product of patches and deltas that sums over the places.
//
// Work:    a team takes 32 terms by COLUMN_BLOCKS x 32 filters, for one slice of the foursomes. A foursome is
//          a quad of the sum. After the last term comes one whose input is 1, for the biases.
// Defines: those of patches.cl.
// Layout:  each slice has a part, laid out as the layer's parameters are.

#include "device/dialect/group.cl"
#include "nn/staged/gpu/patches.cl"
#include "optim/gpu/parts.cl"

#define ROW_TEAMS CEIL_DIV(FAN_IN + 1, BLOCK_SIDE)
#define COLUMN_TEAMS CEIL_DIV(FILTERS, BLOCK_SIDE* COLUMN_BLOCKS)

// Loads the inputs of four terms. Memory runs along the terms, so the loads are transposed to run along the places.
TD_FUNCTION void load_patches(TD_GLOBAL const real* inputs, Place first, int first_term, Quad* a) {
  TD_UNROLL
  for (int slot = 0; slot < 4; ++slot) {
    const Quad quad = patch_quad(inputs, place_in(first, slot), term_at(first_term, CHANNELS), first_term);
    TD_UNROLL
    for (int i = 0; i < 4; ++i) a[i].at[slot] = i == FAN_IN % 4 && first_term + i == FAN_IN ? 1 : quad.at[i];
  }
}

// Loads the deltas of four filters, transposed to run along the places.
TD_FUNCTION void load_deltas(TD_GLOBAL const real* deltas, TD_GLOBAL const Winner* winners, Place first, bool exists,
                             int filter, Quad* b) {
  TD_UNROLL
  for (int slot = 0; slot < 4; ++slot) {
    const int offset = exists ? output_offset(place_in(first, POOLED ? 0 : slot), filter) : -1;
    const Quad quad = quad_at(deltas, offset, filter, FILTERS);
    const u32 word = POOLED ? winners_at(winners, offset, filter) : 0;
    TD_UNROLL
    for (int i = 0; i < 4; ++i) b[i].at[slot] = !POOLED || has_won(word, i, slot) ? as_operand(quad.at[i]) : 0;
  }
}

// Writes a part for each slice of `slice_size` foursomes, which must be a multiple of 4.
TD_KERNEL(BLOCK_KERNEL)
void filter_gradient(TD_GLOBAL const real* TD_RESTRICT inputs, TD_GLOBAL const real* TD_RESTRICT deltas,
                     TD_GLOBAL const Winner* TD_RESTRICT winners, int foursomes, int slice_size, i64 part_size,
                     TD_GLOBAL real* TD_RESTRICT parts) {
  const u32 team = (u32)(global_id() / TD_TEAM_SIZE);
  const int lane = local_id() % TD_TEAM_SIZE;
  const int term = team % ROW_TEAMS * BLOCK_SIDE + first_row(lane);
  const int team_filter = team / ROW_TEAMS % COLUMN_TEAMS * COLUMN_BLOCKS * BLOCK_SIDE;
  const int slice = team / ROW_TEAMS / COLUMN_TEAMS;
  if (slice * slice_size >= foursomes) return;

  real sums[COLUMN_BLOCKS * BLOCK_ENTRIES] = {0};
  const int end = min((slice + 1) * slice_size, foursomes);
  TD_ROLLED
  for (int step = slice * slice_size; step < end; step += LANE_QUADS > 1 ? 1 : 4) {
    const int foursome = step + first_quad(lane);
    const Place first = foursome_at(min(foursome, end - 1), SUM_HEIGHT, SUM_WIDTH);
    Quad a[4], b[OPERAND_COLUMNS * COLUMN_BLOCKS];
    load_patches(inputs, first, term, a);
    TD_UNROLL
    for (int i = 0; i < OPERAND_COLUMNS * COLUMN_BLOCKS; i += 4) {
      const int filter = team_filter + i / OPERAND_COLUMNS * BLOCK_SIDE + operand_column(lane) + i % OPERAND_COLUMNS;
      load_deltas(deltas, winners, first, foursome < end, filter, b + i);
    }
    TD_UNROLL
    for (int i = 0; i < COLUMN_BLOCKS; ++i) block_product(sums + i * BLOCK_ENTRIES, a, b + i * OPERAND_COLUMNS);
  }

  TD_GLOBAL real* part = parts + slice * part_size;
  TD_UNROLL
  for (int i = 0; i < 8 * COLUMN_BLOCKS; ++i) {
    const int filter = team_filter + i / 8 * BLOCK_SIDE + first_column(lane) + i % 8;
    const real* column = sums + i / 8 * BLOCK_ENTRIES + i % 8;
    const Quad quad = {{column[0], column[8], column[16], column[24]}};
    if (filter < FILTERS && term < FAN_IN) store_quad(part, filter * FAN_IN + term, term, FAN_IN, quad);
    if (filter < FILTERS && term == FAN_IN / 4 * 4) part[FILTERS * FAN_IN + filter] = quad.at[FAN_IN % 4];
  }
}

// Sums the parts into the gradient. Of each part's `part_size` values, the first `count` are the layer's.
TD_KERNEL(TD_GROUP_SIZE)
void add_parts(TD_GLOBAL const real* parts, int part_count, i64 part_size, int helpers, TD_GLOBAL real* gradient,
               i64 count, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const real sum = gradient_sum(scratch, gradient_share(parts, part_count, part_size, helpers), helpers);
  const i64 i = owned_weight(count, helpers);
  if (i >= 0) gradient[i] = is_first ? sum : gradient[i] + sum;
}
