// What a tree's own points learn from the leaves beside them, without a walk. See SearchBackend.
//
// Work:    a work-item per place.
// Defines: those of norms.cl; COLS; SWAPS_LAST_COLUMNS.

#include "neighbors/gpu/norms.cl"
#include "neighbors/query/anchors.cl"

TD_FUNCTION real key_between(TD_GLOBAL const real* leaves, TD_GLOBAL const real* periods, u32 query, u32 place) {
  TD_GLOBAL const real* from = leaves + (u64)(query / TD_TEAM_SIZE) * (COLS * TD_TEAM_SIZE) + query % TD_TEAM_SIZE;
  TD_GLOBAL const real* to = leaves + (u64)(place / TD_TEAM_SIZE) * (COLS * TD_TEAM_SIZE) + place % TD_TEAM_SIZE;
  real key = 0;
  for (int col = 0; col < COLS; ++col) {
    const int of_query = SWAPS_LAST_COLUMNS && col >= COLS - 2 ? 2 * COLS - 3 - col : col;
    key = with_gap(key, gap_to_point(from[of_query * TD_TEAM_SIZE], to[col * TD_TEAM_SIZE], periods, col));
  }
  return key;
}

TD_KERNEL(TD_GROUP_SIZE)
void measure_to_anchors(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const real* TD_RESTRICT periods, i64 rows,
                        TD_GLOBAL real* keys) {
  if (global_id() < rows) keys[global_id()] = key_between(leaves, periods, anchor_of(global_id()), global_id());
}

// The leaves of a home are taken in the order of their kinship with the place's own.
TD_KERNEL(TD_GROUP_SIZE)
void find_crowded(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const real* TD_RESTRICT periods, i64 rows,
                  real limit, i64 enough, int home_leaves, TD_GLOBAL int* flags) {
  if (global_id() >= rows) return;
  const u32 place = global_id();
  int count = 0;
  for (int i = 0; i < home_leaves && count < enough; ++i) {
    const u32 first = (place / TD_TEAM_SIZE ^ i) * TD_TEAM_SIZE;
    if (first >= rows) continue;
    for (int lane = 0; lane < TD_TEAM_SIZE; ++lane) count += key_between(leaves, periods, place, first + lane) <= limit;
  }
  flags[place] = count >= enough;
}
