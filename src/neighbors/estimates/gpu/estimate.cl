// Reduces each query's neighbours to a row of `cols` numbers.
//
// Work:    a work-item per number.
// Defines: DISTANCE, the type of the distances.

typedef DISTANCE Distance;
#include "neighbors/estimates/reduce.cl"

TD_KERNEL(TD_GROUP_SIZE)
void estimate(int kind, int by_distance, TD_GLOBAL const i64* rows, TD_GLOBAL const Distance* distances, i64 k,
              TD_GLOBAL const real* values, i64 width, TD_GLOBAL real* out, i64 queries, i64 cols) {
  const i64 query = global_id() / cols;
  if (query >= queries) return;
  out[global_id()] =
      estimated(kind, by_distance, rows + query * k, distances + query * k, k, values, width, global_id() % cols);
}
