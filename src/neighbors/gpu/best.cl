// The best candidates for one query, held by a team in registers and ordered by (key, row).
//
// Defines: SLOTS, the entries per lane; HAS_LIMITS and HAS_NUMBERS, the bits of Pass::has.
// Layout:  lane i holds entries i * SLOTS and on. The list ends at the last entry of the last lane, so the worst
//          is always in the same place; entries before its start have distance -1 and never move.
// Passes:  a pass finds the `count` neighbours from `first_rank` on, which are those that come after the
//          last one of the pass before.

#include "device/dialect/team.cl"

#define NO_ROW 0xffffffffu
#define LAST_LANE (TD_TEAM_SIZE - 1)

typedef struct {
  real distance;
  u32 row;
} Candidate;

TD_FUNCTION Candidate candidate(real distance, u32 row) {
  const Candidate result = {distance, row};
  return result;
}

TD_FUNCTION bool is_before(Candidate a, Candidate b) {
  return (a.distance < b.distance) | ((a.distance == b.distance) & (a.row < b.row));
}

typedef struct {
  TD_GLOBAL i64* indices;  // [queries][k]
  TD_GLOBAL real* keys;
  i64 k;
  i64 first_rank;
  int count;
  real limit;  // This member and the next three are as in SearchBlock.
  TD_GLOBAL const real* limits;
  i64 first_own_row;
  TD_GLOBAL const int* numbers;
  int has;  // Which of the optional arrays there are.
} Pass;

typedef struct {
  Candidate entries[SLOTS];
  real worst;       // This member and the rest are the same in every lane.
  Candidate floor;  // The last neighbour of the pass before. Only later ones count.
  u32 own_row;
} Best;

// The place of an entry in the list; negative before its start.
TD_FUNCTION int rank_in(Pass pass, Team team, int slot) {
  return team.lane * SLOTS + slot - (TD_TEAM_SIZE * SLOTS - pass.count);
}

TD_FUNCTION void start_best(Team team, Best* best, Pass pass, i64 query) {
  // The broadcast shows the compiler that every branch on it is the same for the whole team.
  best->worst = team_broadcast(team, pass.has & HAS_LIMITS ? pass.limits[query] : pass.limit, 0);
  TD_UNROLL
  for (int slot = 0; slot < SLOTS; ++slot) {
    best->entries[slot] = candidate(rank_in(pass, team, slot) < 0 ? -1 : best->worst, NO_ROW);
  }
  const i64 number = pass.has & HAS_NUMBERS ? pass.numbers[query] : query;
  best->own_row = pass.first_own_row < 0 ? NO_ROW : (u32)(pass.first_own_row + number);
  const i64 last_found = query * pass.k + pass.first_rank - 1;
  best->floor = candidate(-1, 0);
  if (pass.first_rank > 0) best->floor = candidate(pass.keys[last_found], (u32)pass.indices[last_found]);
}

TD_FUNCTION u32 worst_row(Team team, const Best* best) {
  return team_broadcast_u32(team, best->entries[SLOTS - 1].row, LAST_LANE);
}

// Moves the entries after `entry` one place on. Does nothing if it is worse than all.
TD_FUNCTION void insert(Team team, Best* best, Candidate entry) {
  const int previous_lane = (team.lane + LAST_LANE) % TD_TEAM_SIZE;
  Candidate carried = candidate(team_broadcast(team, best->entries[SLOTS - 1].distance, previous_lane),
                                team_broadcast_u32(team, best->entries[SLOTS - 1].row, previous_lane));
  if (team.lane == 0 || is_before(carried, entry)) carried = entry;
  TD_UNROLL
  for (int slot = 0; slot < SLOTS; ++slot) {
    const Candidate held = best->entries[slot];
    if (is_before(entry, held)) {
      best->entries[slot] = carried;
      carried = held;
    }
  }
  best->worst = team_broadcast(team, best->entries[SLOTS - 1].distance, LAST_LANE);
}

// Each lane offers one point. The nearest goes in first, which spares inserting most of the others.
TD_FUNCTION void offer(Team team, Best* best, real distance, u32 row) {
  if (row == best->own_row || !is_before(best->floor, candidate(distance, row))) distance = REAL_INFINITY;
  int lane;
  real nearest = team_min(team, distance, &lane);
  while (nearest <= best->worst) {
    const u32 nearest_row = team_broadcast_u32(team, row, lane);
    if (team.lane == lane) distance = REAL_INFINITY;
    insert(team, best, candidate(nearest, nearest_row));
    nearest = team_min(team, distance, &lane);
  }
}

TD_FUNCTION void store_best(Team team, const Best* best, Pass pass, i64 query) {
  TD_UNROLL
  for (int slot = 0; slot < SLOTS; ++slot) {
    const int rank = rank_in(pass, team, slot);
    if (rank >= 0) {
      pass.indices[query * pass.k + pass.first_rank + rank] = (int)best->entries[slot].row;
      pass.keys[query * pass.k + pass.first_rank + rank] =
          best->entries[slot].row == NO_ROW ? REAL_INFINITY : best->entries[slot].distance;
    }
  }
}
