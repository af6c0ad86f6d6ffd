// One number from a query's neighbours. The kernel includes this file, and so does the C++ of estimates.cpp.
//
// Types: `real` for the values and results, and `Distance` for the distances.

// In the order of Reduction.
enum { MEAN, VOTE, LAST_DISTANCE, DENSITY };

// Entry `col` of one query's result. `values` has a row of `width` for each reference row: targets for MEAN, a class for
// VOTE, and the distance to its own k-th neighbour for DENSITY.
TD_FUNCTION real reduced(int kind, bool by_distance, TD_GLOBAL const i64* rows, TD_GLOBAL const Distance* distances,
                         i64 k, TD_GLOBAL const real* values, i64 width, i64 col) {
  if (kind == LAST_DISTANCE) return distances[k - 1];
  real sum = 0, weights = 0;
  for (i64 i = 0; i < k; ++i) {
    // Relative to the nearest, so that nothing overflows, and beside a twin only twins count.
    const real weight = by_distance && distances[i] > distances[0] ? (real)distances[0] / distances[i] : 1;
    real value = values[rows[i] * width + (kind == MEAN ? col : 0)];
    if (kind == VOTE) value = value == (real)col ? 1 : 0;
    if (kind == DENSITY && distances[i] > value) value = distances[i];
    sum += weight * value;
    weights += weight;
  }
  return kind == DENSITY ? 1 / (sum / weights + (real)1 / 10000000000L) : sum / weights;
}
