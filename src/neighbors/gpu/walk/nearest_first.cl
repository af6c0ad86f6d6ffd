// The walk for a collector whose worst key falls as it is offered rows. It goes to the nearest box that is left.
//
// Defines: LEVELS, at least those of the tree's inner nodes.

#define NEEDS_SPLITS 1
#define QUERIES_PER_TEAM 1
// After the first node of leaves the worst key hardly falls. With many columns, order then no longer repays its cost.
// PoCL would take many minutes to compile the further branches with barriers in them.
#define DROPS_ORDER (TD_ON_GPU && (FIXED_COLS == 0 || FIXED_COLS > 4))

TD_FUNCTION real least_key_in(Team team, const Collector* collector, Probe probe, u32 node) {
#if RAISES_BOXES
  return collector_raise_box(team, collector, node, min_key_of_box(probe, node));
#else
  return min_key_of_box(probe, node);
#endif
}

TD_FUNCTION void offer_if_near(Team team, Collector* collector, real key, u32 leaf) {
  if (!team_any(team, key <= collector_worst(collector))) return;
  collector_offer(team, collector, key, leaf * TD_TEAM_SIZE + team.lane);
}

// Offers the points of a node's leaves, two leaves at a time and in no order. Each lane has one leaf's `min_key`.
TD_FUNCTION void offer_leaves(Team team, Collector* collector, Probe probe, real min_key, u32 first) {
  u32 near = team_ballot(team, min_key <= collector_worst(collector));
  while (near != 0) {
    const u32 leaf = first + take_highest_bit(&near);
    const real key = key_of_point(probe, leaf);
    u32 second_leaf = leaf;
    real second_key = REAL_INFINITY;
    if (near != 0) {
      second_leaf = first + take_highest_bit(&near);
      second_key = key_of_point(probe, second_leaf);
    }
    if (!team_any(team, fmin(key, second_key) <= collector_worst(collector))) continue;
    offer_if_near(team, collector, key, leaf);
    offer_if_near(team, collector, second_key, second_leaf);
    near &= team_ballot(team, min_key <= collector_worst(collector));
  }
}

// The collector leaves out rows itself.
TD_FUNCTION void walk_tree(Team team, Collector* collector, Probe probe, Block block, i64 query) {
  const u32 first_leaf = probe.tree.first_leaf;
  // The least key of this lane's box in the current node, then in each ancestor; infinite once that box is done.
  // The stack shifts, since registers cannot be indexed.
  real min_keys[LEVELS] = {0};
  u32 node = 0;
  bool is_settled = false;
  min_keys[0] = least_key_in(team, collector, probe, node);
  while (true) {
    int lane;
    const real nearest = team_min(team, min_keys[0], &lane);
    if (nearest > collector_worst(collector)) {
      if (node == 0) break;
      node = (node - 1) / TD_TEAM_SIZE;
      TD_UNROLL
      for (int level = 0; level + 1 < LEVELS; ++level) min_keys[level] = min_keys[level + 1];
      continue;
    }
    if (team.lane == lane) min_keys[0] = REAL_INFINITY;
    const u32 child = node * TD_TEAM_SIZE + 1 + lane;
    // Without this, duplicates would make the walk visit them all.
    if (nearest == collector_worst(collector) && !collector_admits(team, collector, probe.tree.lowest_rows[child - 1]))
      continue;

    if (child >= first_leaf) {
      offer_if_near(team, collector, key_of_point(probe, child - first_leaf), child - first_leaf);
      continue;
    }
    const real min_key = least_key_in(team, collector, probe, child);
    const u32 first_below = child * TD_TEAM_SIZE + 1;
    if (DROPS_ORDER && first_below >= first_leaf && is_settled) {
      offer_leaves(team, collector, probe, min_key, first_below - first_leaf);
      continue;
    }
    is_settled |= first_below >= first_leaf;
    node = child;
    TD_UNROLL
    for (int level = LEVELS - 1; level > 0; --level) min_keys[level] = min_keys[level - 1];
    min_keys[0] = min_key;
  }
}
