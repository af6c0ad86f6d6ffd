// The exact second look: a team per query takes the keys of its survivors, 32 at a time, and keeps the best.
//
// Defines: those of records.cl and best.cl.

#include "neighbors/gpu/best.cl"
#include "neighbors/gpu/filter/records.cl"

TD_KERNEL(TEAM_GROUP_SIZE)
void pick(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const u32* TD_RESTRICT point_rows, int cols,
          TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const u32* TD_RESTRICT order, int query_count,
          TD_GLOBAL const Survivor* TD_RESTRICT lists, TD_GLOBAL const u32* TD_RESTRICT counts, u32 capacity,
          TD_GLOBAL i64* indices, TD_GLOBAL real* keys, i64 k, i64 first_rank, int count, real limit,
          TD_GLOBAL const real* limits, i64 first_own_row, TD_GLOBAL const int* numbers, int has) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  DECLARE_PASS(pass);
  if (is_spare_team(team_id() >= query_count)) return;
  const i64 number = order[team_id()];
  TD_GLOBAL const Survivor* list = lists + team_id() * (capacity + LIST_SPARE);
  const u32 survivors = counts[team_id()];
  Best best;
  start_best(team, &best, pass, number);
  for (u32 first = 0; first < survivors; first += TD_TEAM_SIZE) {
    const u32 i = min(first + team.lane, survivors - 1);
    const real key = exact_key(queries + number * cols, leaves, list[i].place, cols);
    offer(team, &best, i == first + team.lane ? key : REAL_INFINITY, point_rows[list[i].place]);
  }
  store_best(team, &best, pass, number);
}
