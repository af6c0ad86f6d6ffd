// Keeps each query's Track: before the first pass, and after each. A pass's survivors tighten the query's bound, which
// drops most of them again. A pass whose list has overflowed is taken again in smaller parts.
//
// Defines: GROWTH, the factor from one stage's window to the next, and those of records.cl.

#include "device/dialect/team.cl"
#include "neighbors/gpu/filter/records.cl"

enum { THIN, TIGHTEN, LOOK };  // The steps that shorten a list.

// The last stage has all the tiles. Each window before it holds the previous one, and keeps off a short last tile.
// Stage 0 only probes for a first bound, so its tiles are met again.
TD_FUNCTION void start_stage(Track* track, int width, int last_stage, i64 rows) {
  const int begin = max(0, min(track->home / width * width, (int)(rows / TILE_ROWS) - width));
  const Window none = {0, 0}, some = {begin, begin + width}, all = {0, (int)CEIL_DIV(rows, TILE_ROWS)};
  track->done = track->stage > 1 ? track->window : none;
  track->window = track->stage < last_stage ? some : all;
  track->first_part = 0;
  track->parts = PARTS;
}

// A work-item per query.
TD_KERNEL(TD_GROUP_SIZE)
void start_tracks(TD_GLOBAL const real* queries, TD_GLOBAL const u32* order, int query_count, int cols,
                  TD_GLOBAL const int* split_axes, TD_GLOBAL const real* split_values, u32 leaf_span, i64 rows,
                  int first_width, int last_stage, real limit, TD_GLOBAL const real* limits, int has_limits,
                  TD_GLOBAL Track* tracks, TD_GLOBAL u32* counts) {
  if (global_id() >= query_count) return;
  const i64 number = order[global_id()];
  u32 leaf = 0;
  for (u32 step = leaf_span / 2; step >= TD_TEAM_SIZE; step /= 2) {
    const u32 split = leaf + step;
    if ((i64)split * TD_TEAM_SIZE < rows && queries[number * cols + split_axes[split]] >= split_values[split]) {
      leaf = split;
    }
  }
  Track track = {{0, 0}};
  track.home = leaf / TD_TEAM_SIZE;
  track.bound = has_limits ? limits[number] : limit;
  start_stage(&track, first_width, last_stage, rows);
  tracks[global_id()] = track;
  counts[global_id()] = 0;
}

// A key is at most its lower bound plus twice the error of FilterBound. The floor is small beside the rest, and a
// point's length is no less than the least that screen.cl gives a query.
TD_FUNCTION real upper_bound_of(real lower, real query_length, real length, real slack, real coarseness) {
  const real reach = fmax(query_length, length);
  return lower + (real)2.125 * (slack * reach * reach + slack * length * length + 2 * coarseness * reach * length);
}

// A bound that at least `wanted` of the upper bounds meet, and few more, or else `bound`. The lanes' least values give
// a rough one, which is exact if no lane has two. Unless that will do, bisecting the exponents improves on it.
TD_FUNCTION real tightened(Team team, real bound, TD_GLOBAL const real* uppers, u32 count, u32 wanted, bool is_rough) {
  real own_least = REAL_INFINITY;
  for (u32 i = team.lane; i < count; i += TD_TEAM_SIZE) own_least = fmin(own_least, fabs(uppers[i]));
  int lane;
  real ranked = team_min(team, own_least, &lane), low = fmax(ranked, (real)REAL_MIN);
  for (u32 rank = 1; rank < wanted && wanted <= TD_TEAM_SIZE; ++rank) {
    if (team.lane == lane) own_least = REAL_INFINITY;
    ranked = team_min(team, own_least, &lane);
  }
  if (wanted <= TD_TEAM_SIZE) bound = fmin(bound, ranked);

  bool is_tight = is_rough || count <= TD_TEAM_SIZE || count < wanted || bound <= low;
  while (!is_tight) {
    const real middle = sqrt(low) * sqrt(bound);
    u32 own = 0;
    for (u32 i = team.lane; i < count; i += TD_TEAM_SIZE) own += uppers[i] <= middle;
    const real within = team_sum(team, (real)own);
    low = within < wanted ? middle : low;
    bound = within < wanted ? bound : fmin(bound, middle);
    is_tight = (within >= wanted && within <= wanted + wanted / 8) || bound <= low * (1 + (real)0x1p-19);
  }
  return bound;
}

// Closes up the survivors from `begin` on that are still within the bound, and returns their new end.
TD_FUNCTION u32 keep_within(Team team, real bound, TD_GLOBAL Survivor* list, TD_GLOBAL real* uppers, u32 begin,
                            u32 count) {
  u32 kept = begin;
  for (u32 first = begin; first < count; first += TD_TEAM_SIZE) {
    const u32 i = min(first + team.lane, count - 1);
    const Survivor survivor = list[i];
    const real upper = uppers[i];
    const bool stays = i == first + team.lane && survivor.lower <= bound;
    team_sync();
    const u32 votes = team_ballot(team, stays);
    const u32 to = kept + popcount(votes & ((1u << team.lane) - 1));
    if (stays) list[to] = survivor;
    if (stays) uppers[to] = upper;
    kept += popcount(votes);
  }
  team_sync();
  return kept;
}

// A team per query. `totals` counts the queries that are late, which need more passes than there are stages, and then
// the stragglers, whose ties fit no list and which are left to the walk.
TD_KERNEL(TEAM_GROUP_SIZE)
void settle(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const real* TD_RESTRICT lengths, i64 rows, int cols,
            TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const u32* TD_RESTRICT order, int query_count,
            TD_GLOBAL const real* TD_RESTRICT query_squares, u32 wanted, int pass, int last_stage, real slack,
            real coarseness, real error_floor, TD_GLOBAL Track* tracks, TD_GLOBAL Survivor* lists,
            TD_GLOBAL real* all_uppers, TD_GLOBAL u32* counts, u32 capacity, TD_GLOBAL u32* totals,
            TD_GLOBAL u32* stragglers) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  const i64 query = team_id();
  if (is_spare_team(query >= query_count || tracks[query].window.end == 0)) return;
  Track track = tracks[query];
  TD_GLOBAL Survivor* list = lists + query * (capacity + LIST_SPARE);
  TD_GLOBAL real* uppers = all_uppers + query * capacity;
  TD_GLOBAL const real* squares = query_squares + query * CEIL_DIV(rows, TILE_ROWS);
  const bool has_overflowed = counts[query] > capacity;
  const u32 listed = min(counts[query], capacity);

#pragma unroll 4
  for (u32 i = track.kept + team.lane; i < listed; i += TD_TEAM_SIZE) {
    const Survivor survivor = list[i];
    const real query_length = length_from(squares[survivor.place / TILE_ROWS], error_floor);
    uppers[i] = upper_bound_of(survivor.lower, query_length, lengths[survivor.place], slack, coarseness);
  }
  u32 count = listed > track.kept ? listed : 0;
  // A rough bound thins a long list first, which spares bisecting all of it.
  for (int step = count > TD_TEAM_SIZE && wanted <= TD_TEAM_SIZE ? THIN : TIGHTEN; step <= LOOK && count > 0; ++step) {
    // A list stays crowded if its bounds are loose, as in a tile that spans two clusters. Exact keys then replace them.
    if (step == LOOK && (has_overflowed || track.stage == 0 || count <= wanted + capacity / 8)) break;
    for (u32 i = team.lane; i < count && step == LOOK; i += TD_TEAM_SIZE) {
      if (list[i].lower == uppers[i]) continue;
      list[i].lower = uppers[i] = exact_key(queries + (i64)order[query] * cols, leaves, list[i].place, cols);
    }
    team_sync();
    track.bound = tightened(team, track.bound, uppers, count, wanted, step == THIN);
    count = keep_within(team, track.bound, list, uppers, has_overflowed ? track.kept : 0, count);
  }
  team_sync();
  if (team.lane != 0 || track.window.end == 0) return;

  // An overflowing pass is taken again with the tighter bound, and in smaller parts unless that bound is enough.
  const bool is_stuck = has_overflowed && track.stage > 0 && count - track.kept >= (capacity - track.kept) / 4;
  const bool is_full = !has_overflowed && count >= capacity / 2 && capacity < rows;
  if (listed > track.kept && !has_overflowed && track.stage > 0) track.kept = count;
  if ((is_stuck && track.parts == 1) || is_full) {
    stragglers[atomic_add(totals + 1, 1u)] = order[query];
    track.kept = 0;
    track.stage = last_stage + 1;
  } else if (is_stuck) {
    track.parts /= 4;
  } else if (track.stage == 0 || (!has_overflowed && (track.first_part += track.parts) == PARTS)) {
    ++track.stage;
    start_stage(&track, GROWTH * (track.window.end - track.window.begin), last_stage, rows);
  }
  if (track.stage > last_stage) track.window.end = 0;
  if (track.stage <= last_stage && pass >= last_stage) atomic_add(totals, 1u);
  tracks[query] = track;
  counts[query] = track.kept;
}
