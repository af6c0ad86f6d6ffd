// Counts the rows within the limit, or sums their values. walk.cl describes the hooks.
//
// Defines: HAS_VALUES; STOPS_EARLY, whether any answer from block.enough up will do.

#include "neighbors/gpu/walk/block.cl"

#define TAKES_WHOLE_BOXES 1

#if HAS_VALUES
typedef i64 Sum;
#else
typedef u32 Sum;
#endif

typedef char Room;

typedef struct {
  Block block;
  real limit;
  Sum share;   // This lane's own part.
  Sum common;  // The part that every lane knows of.
} Collector;

TD_FUNCTION void collector_start(Team team, Collector* c, Block block, TD_LOCAL Room* room, i64 query) {
  const Collector fresh = {block, limit_of(team, block.pass, query), 0, 0};
  *c = fresh;
}

TD_FUNCTION real collector_worst(const Collector* c) { return c->limit; }

TD_FUNCTION Sum sum_of_places(const Collector* c, u32 begin, u32 end) {
  return HAS_VALUES ? c->block.values[end] - c->block.values[begin] : end - begin;
}

TD_FUNCTION void collector_offer(Team team, Collector* c, real key, u32 place) {
#if STOPS_EARLY && !HAS_VALUES
  c->common += popcount(team_ballot(team, key <= c->limit));
#else
  if (key <= c->limit) c->share += sum_of_places(c, place, place + 1);
#endif
}

TD_FUNCTION bool collector_offer_whole_box(Team team, Collector* c, real min_key, real max_key, u32 begin, u32 end) {
  if (max_key <= c->limit) c->share += sum_of_places(c, begin, end);
  return max_key <= c->limit;
}

// The shares are not added up for this, so the walk may go on to 32 times what is enough.
TD_FUNCTION bool collector_is_done(Team team, const Collector* c) {
  return team_any(team, c->common + c->share >= (Sum)c->block.enough);
}

TD_FUNCTION void collector_finish(Team team, Collector* c, i64 query) {
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) {
    const Sum own = c->share;
    c->share += team_broadcast_u32(team, (u32)own, team.lane ^ gap);
#if HAS_VALUES
    c->share += (i64)((u64)team_broadcast_u32(team, (u32)(own >> 32), team.lane ^ gap) << 32);
#endif
  }
  if (team.lane == 0) c->block.pass.indices[query] = c->common + c->share;
}

#include "neighbors/gpu/walk/within.cl"
// The kernel comes last, since it calls all of the above.
#include "neighbors/gpu/walk/walk.cl"
