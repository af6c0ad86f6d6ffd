// Makes the float16 copy of the points, each measured from its tile's centre in units of its tile's radius.
//
// Defines: those of records.cl and half.cl.

#include "device/dialect/half.cl"
#include "neighbors/gpu/filter/records.cl"

#define PLACES_EACH (TILE_ROWS / TD_GROUP_SIZE)

TD_FUNCTION real median_of(real a, real b, real c) { return fmax(fmin(a, b), fmin(fmax(a, b), c)); }

// A work-item per tile and column.
TD_KERNEL(TD_GROUP_SIZE)
void find_centers(TD_GLOBAL const real* leaves, i64 rows, int cols, i64 tiles, TD_GLOBAL real* centers,
                  TD_GLOBAL real* centers_by_column) {
  const i64 tile = global_id() / cols;
  const int col = global_id() % cols;
  if (tile >= tiles) return;
  const i64 count = smaller(TILE_ROWS, rows - tile * TILE_ROWS);
  real x[9];
  TD_UNROLL
  for (int i = 0; i < 9; ++i)
    x[i] = point_at(leaves, tile * TILE_ROWS + (2 * i + 1) * count / 18, cols)[col * TD_TEAM_SIZE];
  centers[global_id()] = centers_by_column[col * tiles + tile] =
      median_of(median_of(x[0], x[3], x[6]), median_of(x[1], x[4], x[7]), median_of(x[2], x[5], x[8]));
}

// A group per tile. A point's `square` is its term in the lower bound of a key, over the radius squared, and infinite
// if it is absent. Its `margin` is the greatest error of a product with it.
TD_KERNEL(TD_GROUP_SIZE)
void measure_points(TD_GLOBAL const real* TD_RESTRICT leaves, i64 rows, int cols,
                    TD_GLOBAL const real* TD_RESTRICT centers, real slack, real coarseness, real error_floor,
                    TD_GLOBAL real* radii, TD_GLOBAL real* lengths, TD_GLOBAL float* squares,
                    TD_GLOBAL float* margins) {
  TD_SHARED real greatest[TD_GROUP_SIZE];
  const i64 first = group_id() * TILE_ROWS + local_id();
  real sums[PLACES_EACH] = {0};
#pragma unroll 8
  for (int col = 0; col < cols; ++col) {
    TD_UNROLL
    for (int i = 0; i < PLACES_EACH; ++i) {
      const real value = point_at(leaves, smaller(first + i * TD_GROUP_SIZE, rows - 1), cols)[col * TD_TEAM_SIZE] -
                         centers[group_id() * cols + col];
      sums[i] = fma(value, value, sums[i]);
    }
  }
  real most = 0;
  TD_UNROLL
  for (int i = 0; i < PLACES_EACH; ++i) most = fmax(most, sums[i]);
  greatest[local_id()] = most;
  group_sync();
  for (int i = 0; i < TD_GROUP_SIZE; ++i) most = fmax(most, greatest[i]);

  const real radius = length_from(most, error_floor);
  if (local_id() == 0) radii[group_id()] = radius;
  TD_UNROLL
  for (int i = 0; i < PLACES_EACH; ++i) {
    const i64 place = first + i * TD_GROUP_SIZE;
    const real length = fma(radius, LEAST_LENGTH, length_from(sums[i], error_floor));
    lengths[place] = length;
    squares[place] = (float)(place < rows ? sums[i] * (1 - slack) / radius / radius : REAL_INFINITY);
    margins[place] = (float)(length / radius * coarseness * HALF_LENGTH * HALF_LENGTH);
  }
}

// A work-item per slice.
TD_KERNEL(TD_GROUP_SIZE)
void pack_points(TD_GLOBAL const real* TD_RESTRICT leaves, i64 rows, int cols,
                 TD_GLOBAL const real* TD_RESTRICT centers, TD_GLOBAL const real* TD_RESTRICT radii,
                 TD_GLOBAL Slice* packed) {
  const int steps = CEIL_DIV(cols, SLAB), slice = global_id() % TD_TEAM_SIZE;
  const i64 first_place = global_id() / TD_TEAM_SIZE / steps * SLAB, tile = first_place / TILE_ROWS;
  const int first_col = global_id() / TD_TEAM_SIZE % steps * SLAB;
  const real scale = HALF_LENGTH / radii[tile];
  Slice result;
  TD_UNROLL
  for (int word = 0; word < 4; ++word) {
    const i64 place = first_place + slice_row(slice, word, false);
    float pair[2] = {0, 0};
    TD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const int col = first_col + slice_column(slice, word, false) + i;
      if (place >= rows || col >= cols) continue;
      pair[i] = (float)((point_at(leaves, place, cols)[col * TD_TEAM_SIZE] - centers[tile * cols + col]) * scale);
    }
    result.words[word] = pack_halves(pair[0], pair[1]);
  }
  packed[global_id()] = result;
}
