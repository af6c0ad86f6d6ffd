// The walk for a collector whose worst key is fixed. Order gains nothing, so a node's near children are bits of a mask.
// A tree that is not split is walked as if every box were near.
//
// Defines: LEVELS, at least those of the tree's inner nodes; FEWEST_FOR_WHOLE_BOXES.

#include "neighbors/gpu/walk/cursor.cl"

#define NEEDS_SPLITS 0
#define QUERIES_PER_TEAM 1

// The children that must be visited. Those that lie wholly inside go to the collector at once.
TD_FUNCTION u32 open_node(Team team, Collector* collector, Probe probe, Block block, Cursor at, u32 first_place) {
  const real min_key = probe.tree.first_leaf > 0 ? min_key_of_box(probe, at.node) : 0;
  bool is_near = (min_key <= collector_worst(collector)) & has_places_from(probe, at, team.lane, first_place);
#if SCREENS_BOXES
  if (is_near && probe.tree.first_leaf > 0) is_near = collector_wants_box(collector, at.node, team.lane);
#endif
#if TAKES_WHOLE_BOXES
  if (popcount(team_ballot(team, is_near)) >= FEWEST_FOR_WHOLE_BOXES && block.takes_whole_boxes && is_near) {
    const u32 child = at.number * TD_TEAM_SIZE + team.lane, span = 1u << at.shift;
    const u32 begin = max(child * span, first_place), end = min(child * span + span, probe.tree.rows);
    is_near = !collector_offer_whole_box(team, collector, min_key, max_key_of_box(probe, at.node), begin, end);
  }
#endif
  return team_ballot(team, is_near);
}

// A point that is left out is offered at infinity.
TD_FUNCTION void offer_leaf(Team team, Collector* collector, Probe probe, Skipped skipped, u32 leaf) {
  const u32 place = leaf * TD_TEAM_SIZE + team.lane;
  real key = key_of_point(probe, leaf);
  if (place < skipped.first_place) key = REAL_INFINITY;
  if (skipped.row_count > 0 && probe.tree.point_rows[place] - skipped.first_row < skipped.row_count)
    key = REAL_INFINITY;
  collector_offer(team, collector, key, place);
}

TD_FUNCTION bool is_done(Team team, const Collector* collector) {
#if STOPS_EARLY
  return collector_is_done(team, collector);
#else
  return false;
#endif
}

TD_FUNCTION void walk_tree(Team team, Collector* collector, Probe probe, Block block, i64 query) {
  const Skipped skipped = skipped_by(block, query);
  Ancestors ancestors = {{0}};
  Cursor at = {0, 0, probe.tree.root_shift};
  while (true) {
    u32 near = open_node(team, collector, probe, block, at, skipped.first_place);
    bool has_enough = is_done(team, collector);
    while (at.shift == LEAF_SHIFT && near != 0 && !has_enough) {
      offer_leaf(team, collector, probe, skipped, at.number * TD_TEAM_SIZE + take_highest_bit(&near));
      has_enough = is_done(team, collector);
    }
    while (near == 0 && at.node > 0) {
      near = ascend(&at, &ancestors);
#if SCREENS_BOXES
      // What the collector has learnt below may settle the boxes that are left.
      const bool is_left = (near >> team.lane & 1) != 0;
      near = team_ballot(team,
                         is_left && (probe.tree.first_leaf == 0 || collector_wants_box(collector, at.node, team.lane)));
#endif
    }
    if (near == 0 || has_enough) break;
    const u32 lane = take_highest_bit(&near);
    descend(&at, &ancestors, lane, near);
  }
}
