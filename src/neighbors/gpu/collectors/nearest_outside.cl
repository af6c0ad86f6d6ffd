// Finds the nearest row outside the query's component, by mutual reachability. walk.cl describes the hooks.

#include "device/dialect/atomics.cl"
#include "device/dialect/words.cl"
#include "neighbors/gpu/walk/block.cl"

#define RAISES_BOXES 1

typedef char Room;

// All of it is the same in every lane.
typedef struct {
  Block block;
  int own;  // The query's label.
  real core_key;
  // The best so far, or the component's bound and no row.
  Candidate best;
  int place;
} Collector;

TD_FUNCTION void collector_start(Team team, Collector* c, Block block, TD_LOCAL Room* room, i64 query) {
  const u32 place = own_row_of(block.pass, query);
  const int own = block.values[place];
  // Other teams lower the bound meanwhile, so the lanes may have read different ones.
  const u32 bound = team_broadcast_u32(team, load_relaxed(block.component_bounds + own), 0);
  const real worst = fmin(real_from_words(bound, ~0u) * block.pass.limit, REAL_MAX);
  const Collector fresh = {block, own, block.core_keys[place], candidate(worst, NO_ROW), -1};
  *c = fresh;
}

TD_FUNCTION real collector_worst(const Collector* c) { return c->best.distance; }

TD_FUNCTION bool collector_admits(Team team, const Collector* c, u32 row) { return row < c->best.row; }

TD_FUNCTION real collector_raise_box(Team team, const Collector* c, u32 node, real min_key) {
  const u64 range = range_in(c->block, node, team.lane);
  const bool is_inside = (c->block.values[range] == c->own) & (c->block.values[range + TD_TEAM_SIZE] == c->own);
  const real raised = fmax(min_key, fmax(c->core_key, c->block.core_keys[range]));
  return is_inside ? REAL_INFINITY : raised;
}

TD_FUNCTION void collector_offer(Team team, Collector* c, real key, u32 place) {
  const real raised = fmax(key, fmax(c->core_key, c->block.core_keys[place]));
  const Candidate offered = candidate(raised, c->block.point_rows[place]);
  const bool is_better = (c->block.values[place] != c->own) & is_before(offered, c->best);
  int lane;
  const real least = team_min(team, is_better ? raised : REAL_INFINITY, &lane);
  for (u32 tied = team_ballot(team, is_better && raised == least); tied != 0;) {
    const u32 at = place - team.lane + take_highest_bit(&tied);
    const Candidate entry = candidate(least, c->block.point_rows[at]);
    if (is_before(entry, c->best)) c->best = entry, c->place = at;
  }
}

TD_FUNCTION void collector_finish(Team team, Collector* c, i64 query) {
  if (team.lane != 0) return;
  c->block.pass.indices[query] = c->place;
  c->block.pass.keys[query] = c->best.distance;
  if (c->place >= 0) lower_word(c->block.component_bounds + c->own, high_bits(c->best.distance));
}

#include "neighbors/gpu/walk/nearest_first.cl"
// The kernel comes last, since it calls all of the above.
#include "neighbors/gpu/walk/walk.cl"
