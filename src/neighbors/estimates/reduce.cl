// Reduces a query's neighbours to one number. gpu/estimate.cl includes this file, and so does estimates.cpp.
//
// Types: `real` for the values and results, and `Distance` for the distances.

enum Reduction { MEAN, VOTE, LAST_DISTANCE, DENSITY, WINNER };

// Entry `col` of one query's result. `values` has a row of `width` for each reference row: targets for MEAN, a class
// for VOTE, and the distance to its own k-th neighbour for DENSITY.
TD_FUNCTION real reduced(int kind, bool by_distance, TD_GLOBAL const i64* rows, TD_GLOBAL const Distance* distances,
                         i64 k, TD_GLOBAL const real* values, i64 width, i64 col) {
  if (kind == LAST_DISTANCE) return distances[k - 1];
  real sum = 0, weights = 0;
  for (i64 i = 0; i < k; ++i) {
    // Weights are relative to the nearest, so nothing overflows, and beside a duplicate only duplicates count.
    const real weight = by_distance && distances[i] > distances[0] ? (real)distances[0] / distances[i] : 1;
    real value = values[rows[i] * width + (kind == MEAN ? col : 0)];
    if (kind == VOTE) value = value == (real)col ? 1 : 0;
    if (kind == DENSITY && distances[i] > value) value = distances[i];
    sum += weight * value;
    weights += weight;
  }
  if (kind != DENSITY) return sum / weights;
  // Where all rows are duplicates they have no scale, and any great density will do.
  return sum > 0 ? 1 / (sum / weights) : (real)10000000000L;
}

// The class with the greatest share of the vote, or the lowest of those that tie.
TD_FUNCTION real winner(bool by_distance, TD_GLOBAL const i64* rows, TD_GLOBAL const Distance* distances, i64 k,
                        TD_GLOBAL const real* labels) {
  real best = -1, best_share = 0, tried = -1;
  // Each round tries the lowest class not yet tried among the neighbours.
  while (true) {
    real next = -1;
    for (i64 i = 0; i < k; ++i) {
      const real label = labels[rows[i]];
      if (label > tried && (next < 0 || label < next)) next = label;
    }
    if (next < 0) break;
    const real share = reduced(VOTE, by_distance, rows, distances, k, labels, 1, (i64)next);
    if (share > best_share) {
      best = next;
      best_share = share;
    }
    tried = next;
  }
  return best;
}

// Entry `col` of one query's result, of any kind.
TD_FUNCTION real estimated(int kind, bool by_distance, TD_GLOBAL const i64* rows, TD_GLOBAL const Distance* distances,
                           i64 k, TD_GLOBAL const real* values, i64 width, i64 col) {
  return kind == WINNER ? winner(by_distance, rows, distances, k, values)
                        : reduced(kind, by_distance, rows, distances, k, values, width, col);
}
