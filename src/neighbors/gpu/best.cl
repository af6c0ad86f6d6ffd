// The best candidates for one query, held by a team in registers.
//
// Defines: SLOTS, the entries per lane; PENDING, which is 0 unless best_many.cl is to take this file's place; and those
//          of pass.cl.
// Layout:  lane i holds entries i * SLOTS and on. The list ends at the last entry of the last lane, so the worst
//          is always in the same place; entries before its start have distance -1 and never move.

#include "neighbors/gpu/pass.cl"

#if PENDING
#include "neighbors/gpu/best_many.cl"
#else

#define LAST_LANE (TD_TEAM_SIZE - 1)
#define FEWEST_TO_MERGE 10  // Fewer offers are inserted faster one by one.
#define ROOM 0
// Declares the Pass, at the kernel's outermost scope.
#define DECLARE_PASS(name) const Pass name = {PASS_PARAMETERS, 0}

typedef struct {
  Candidate entries[SLOTS];
  real worst;  // This member and the rest are the same in every lane.
  Candidate floor;
  u32 own_row;
  int count;
} Best;

// The place of an entry in the list; negative before its start.
TD_FUNCTION int rank_in(Pass pass, Team team, int slot) {
  return team.lane * SLOTS + slot - (TD_TEAM_SIZE * SLOTS - pass.count);
}

TD_FUNCTION void start_best(Team team, Best* best, Pass pass, i64 query) {
  best->worst = limit_of(team, pass, query);
  TD_UNROLL
  for (int slot = 0; slot < SLOTS; ++slot) {
    best->entries[slot] = candidate(rank_in(pass, team, slot) < 0 ? -1 : best->worst, NO_ROW);
  }
  best->own_row = own_row_of(pass, query);
  best->floor = floor_of(pass, query);
  best->count = pass.count;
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

TD_FUNCTION Candidate candidate_of(Team team, Candidate own, int lane) {
  return candidate(team_broadcast(team, own.distance, lane), team_broadcast_u32(team, own.row, lane));
}

// Sorts the lanes' offers from the worst to the best, by a bitonic network. A lane's number replaces the last bits of
// its distance, so that only one word moves. Returns false if that has left two near ties in the wrong order.
TD_FUNCTION bool sort_offers(Team team, Candidate* own) {
  u32 word = (high_bits(own->distance) & ~LAST_LANE) | team.lane;
  TD_UNROLL
  for (int run = 1; run < TD_TEAM_SIZE; run *= 2) {
    TD_UNROLL
    for (int gap = run; gap > 0; gap /= 2) {
      const u32 other = team_broadcast_u32(team, word, team.lane ^ (gap == run ? 2 * run - 1 : gap));
      word = team.lane & gap ? min(word, other) : max(word, other);
    }
  }
  *own = candidate_of(team, *own, word & LAST_LANE);
  return !team_any(team, is_before(*own, candidate_of(team, *own, min(team.lane + 1, LAST_LANE))));
}

// Takes all lanes' offers into a list of one slot at once, or returns false.
TD_FUNCTION bool merge(Team team, Best* best, Candidate offered) {
  if (offered.distance > best->worst) offered = candidate(REAL_INFINITY, NO_ROW);
  if (!sort_offers(team, &offered)) return false;
  // The better of each lane's two make a bitonic sequence of the best.
  Candidate own = is_before(offered, best->entries[0]) ? offered : best->entries[0];
  TD_UNROLL
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) {
    const Candidate other = candidate_of(team, own, team.lane ^ gap);
    if (is_before(other, own) == !(team.lane & gap)) own = other;
  }
  best->entries[0] = own;
  best->worst = team_broadcast(team, own.distance, LAST_LANE);
  return true;
}

// Each lane offers one point. The nearest goes in first, which spares inserting most of the others.
TD_FUNCTION void offer(Team team, Best* best, real distance, u32 row) {
  if (row == best->own_row || !is_before(best->floor, candidate(distance, row))) distance = REAL_INFINITY;
  // PoCL would take many minutes to compile these further branches with barriers in them.
#if TD_ON_GPU && SLOTS == 1
  const bool are_many =
      best->count >= FEWEST_TO_MERGE && popcount(team_ballot(team, distance <= best->worst)) >= FEWEST_TO_MERGE;
  if (are_many && merge(team, best, candidate(distance, row))) return;
#endif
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
    if (rank >= 0) store_neighbor(pass, query, rank, best->entries[slot]);
  }
}

#endif
