// Counts the rows in each bin of keys, or sums their values. walk.cl describes the hooks.
//
// Defines: BINS, at least the number of edges; HAS_VALUES.
// Layout:  each lane has its own sum for each bin, in its own bank of local memory, so that no lane waits for another.

#include "neighbors/gpu/walk/block.cl"

#define TAKES_WHOLE_BOXES 1

#if HAS_VALUES
typedef i64 Sum;
#else
typedef u32 Sum;
#endif

typedef struct {
  Sum sums[BINS][TD_TEAM_SIZE];
  real edges[TD_TEAM_SIZE];  // Infinite beyond the last.
} Room;

typedef struct {
  Block block;
  TD_LOCAL Room* room;
} Collector;

TD_FUNCTION void collector_start(Team team, Collector* c, Block block, TD_LOCAL Room* room, i64 query) {
  c->block = block;
  c->room = room;
  for (int bin = 0; bin < BINS; ++bin) room->sums[bin][team.lane] = 0;
  room->edges[team.lane] = team.lane < block.pass.count ? block.edges[team.lane] : REAL_INFINITY;
  team_sync();
}

TD_FUNCTION real collector_worst(const Collector* c) { return c->block.pass.limit; }

// The first bin whose edge is not below the key, by bisection. The key must be within the limit.
TD_FUNCTION int bin_of(const Collector* c, real key) {
  int bin = 0;
  TD_UNROLL
  for (int step = TD_TEAM_SIZE / 2; step > 0; step /= 2) {
    if (step < BINS && c->room->edges[bin + step - 1] < key) bin += step;
  }
  return bin;
}

TD_FUNCTION void add_places(Team team, Collector* c, int bin, u32 begin, u32 end) {
  c->room->sums[bin][team.lane] += HAS_VALUES ? c->block.values[end] - c->block.values[begin] : end - begin;
}

TD_FUNCTION void collector_offer(Team team, Collector* c, real key, u32 place) {
  if (key <= collector_worst(c)) add_places(team, c, bin_of(c, key), place, place + 1);
}

TD_FUNCTION bool collector_offer_whole_box(Team team, Collector* c, real min_key, real max_key, u32 begin, u32 end) {
  const int bin = bin_of(c, min_key);
  const bool is_in_one_bin = max_key <= c->room->edges[bin];
  if (is_in_one_bin) add_places(team, c, bin, begin, end);
  return is_in_one_bin;
}

// Each lane totals one bin. They start from different shares, to stay in different banks.
TD_FUNCTION void collector_finish(Team team, Collector* c, i64 query) {
  team_sync();
  if (team.lane >= c->block.pass.count) return;
  Sum total = 0;
  for (int share = 0; share < TD_TEAM_SIZE; ++share) total += c->room->sums[team.lane][share ^ team.lane];
  c->block.pass.indices[query * c->block.pass.k + team.lane] = total;
}

#include "neighbors/gpu/walk/within.cl"
// The kernel comes last, since it calls all of the above.
#include "neighbors/gpu/walk/walk.cl"
