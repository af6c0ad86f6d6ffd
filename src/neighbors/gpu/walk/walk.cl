// Walks the tree for each query, and hands what it meets to a collector.
//
// Work:    a team kernel, a team per query or per packet.
// Defines: those of block.cl and of the walk; GROUPS, how many groups must fit a compute unit.
//
// A collector's file includes block.cl, defines the names below, and includes its walk and then this file.
//
//   Collector, Room                                one query's state, and its team's local memory
//   collector_start(team, c, block, room, query)
//   collector_worst(c)                             the greatest key that is still of use
//   collector_offer(team, c, key, place)           each lane offers one point of a leaf, however far it is
//   collector_finish(team, c, query)               stores the answer
//
// For nearest_first.cl:
//   collector_admits(team, c, row)                 whether that row would get in at the worst key
//   collector_raise_box(team, c, node, min_key)    if RAISES_BOXES: the least key of this lane's box, raised by what else
//                                                  the collector knows of it
// For within.cl, and the first for packet.cl too:
//   collector_wants_box(c, node, lane)             if SCREENS_BOXES: whether that box of the node may hold anything of use
//   collector_is_done(team, c)                     if STOPS_EARLY: whether the walk may stop
//   collector_offer_whole_box(team, c, min_key, max_key, begin, end)
//                                                  if TAKES_WHOLE_BOXES: one lane alone offers the places [begin, end),
//                                                  whose keys lie in that range. Returns whether they were taken.

TD_KERNEL(RESIDENT(TEAM_GROUP_SIZE, GROUPS))
void walk(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const u32* TD_RESTRICT point_rows,
          TD_GLOBAL const real* TD_RESTRICT bounds, TD_GLOBAL const u32* TD_RESTRICT lowest_rows, u32 rows,
          u32 first_leaf, int root_shift, int cols, TD_GLOBAL const real* TD_RESTRICT periods,
          TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const real* TD_RESTRICT rotated_queries,
          TD_GLOBAL const u32* TD_RESTRICT order, i64 query_count, int skip, int takes_whole_boxes,
          TD_GLOBAL const real* TD_RESTRICT edges, TD_GLOBAL const VALUE* TD_RESTRICT values, i64 enough,
          TD_GLOBAL u32* parents, TD_GLOBAL const real* TD_RESTRICT core_keys, TD_GLOBAL u32* component_bounds,
          TD_GLOBAL const i64* TD_RESTRICT starts, TD_GLOBAL int* mismatch, TD_GLOBAL i64* indices,
          TD_GLOBAL real* keys, i64 k, i64 first_rank, int count, real limit, TD_GLOBAL const real* limits,
          i64 first_own_row, TD_GLOBAL const int* numbers, int has) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  TD_SHARED Room rooms[TD_TEAMS_PER_GROUP];
  if (is_spare_team(team_id() * QUERIES_PER_TEAM >= query_count)) return;
  const Block block = {{PASS_PARAMETERS, 0},
                       point_rows,
                       skip,
                       takes_whole_boxes,
                       edges,
                       values,
                       ROUND_UP(rows, TD_TEAM_SIZE),
                       enough,
                       parents,
                       core_keys,
                       component_bounds,
                       starts,
                       mismatch};
  const i64 turn = QUERIES_PER_TEAM == 1 ? team_id() : smaller(global_id(), query_count - 1);
  const i64 number = NEEDS_SPLITS || first_leaf > 0 ? order[turn] : turn;

  Probe probe = {{leaves, point_rows, bounds, lowest_rows, rows, first_leaf, root_shift, cols, periods}, team.lane};
#if FIXED_COLS
  real query[COLS];
  EACH_COLUMN query[col] = queries[number * COLS + col];
  probe.query = query;
#else
  probe.query = queries + number * COLS;
#endif
#if ROTATED_COLS
  real rotated[BOX_COLS], squares = 0;
  EACH_BOX_COLUMN rotated[col] = rotated_queries[number * BOX_COLS + col];
  EACH_BOX_COLUMN squares = fma(rotated[col], rotated[col], squares);
  probe.at = rotated;
  probe.near_allowance = fma((real)NEAR_MARGIN, squares, (real)NEAR_FLOOR);
  probe.far_allowance = fma((real)FAR_MARGIN, squares, (real)FAR_FLOOR);
#else
  probe.at = probe.query;
#endif

  Collector collector;
  collector_start(team, &collector, block, rooms + local_id() / TD_TEAM_SIZE, number);
  walk_tree(team, &collector, probe, block, number);
  collector_finish(team, &collector, number);
}
