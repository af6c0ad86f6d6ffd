// Keeps each query's Track: before the first pass, and after each. A pass's survivors tighten the query's bound, which
// drops most of them again. A pass whose list has overflowed is taken again in smaller parts.
//
// Defines: GROWTH, the factor from one stage's window to the next, and those of records.cl.

#include "device/dialect/team.cl"
#include "neighbors/gpu/filter/records.cl"

// The last stage has all the tiles. Each window before it holds the previous one, and only full tiles.
TD_FUNCTION void start_stage(Track* track, int width, int last_stage, i64 rows) {
  const bool is_last = track->stage == last_stage;
  track->done_begin = track->begin;
  track->done_end = track->end;
  track->begin = is_last ? 0 : min(track->home / width * width, (int)(rows / TILE_ROWS) - width);
  track->end = is_last ? (int)CEIL_DIV(rows, TILE_ROWS) : track->begin + width;
  track->first_part = 0;
  track->parts = track->stage > last_stage ? 0 : PARTS;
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
  Track track = {has_limits ? limits[number] : limit, (int)(leaf / TD_TEAM_SIZE)};
  start_stage(&track, first_width, last_stage, rows);
  tracks[global_id()] = track;
  counts[global_id()] = 0;
}

// A key is at most its lower bound plus twice the error of FilterBound. That error needs the query's length, which is
// at most the point's plus the root of the key. The same inequality puts the key below the square of `distance`.
TD_FUNCTION real upper_bound_of(real lower, real length, real slack, real coarseness) {
  const real distance = sqrt(fma(length / 3, length, (real)1.25 * fmax(lower, (real)0)));
  const real reach = length + distance;
  return lower + (real)2.125 * (slack * reach * reach + slack * length * length + 2 * coarseness * reach * length);
}

// A bound that at least `wanted` of the upper bounds meet, and few more, or else `bound`. It bisects the exponents.
TD_FUNCTION real tightened(Team team, real bound, TD_GLOBAL const real* uppers, u32 count, u32 wanted) {
  real low = REAL_MIN;
  bool is_tight = count < wanted;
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

// Moves the survivors that are still within the bound to the front, and returns their count.
TD_FUNCTION u32 keep_within(Team team, real bound, TD_GLOBAL Survivor* list, TD_GLOBAL real* uppers, u32 count) {
  u32 kept = 0;
  for (u32 first = 0; first < count; first += TD_TEAM_SIZE) {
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
            u32 wanted, int pass, int last_stage, real slack, real coarseness, TD_GLOBAL Track* tracks,
            TD_GLOBAL Survivor* lists, TD_GLOBAL real* all_uppers, TD_GLOBAL u32* counts, u32 capacity,
            TD_GLOBAL u32* totals, TD_GLOBAL u32* stragglers) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  const i64 query = team_id();
  if (is_spare_team(query >= query_count)) return;
  Track track = tracks[query];
  TD_GLOBAL Survivor* list = lists + query * (capacity + LIST_SPARE);
  TD_GLOBAL real* uppers = all_uppers + query * capacity;
  const bool is_active = track.parts > 0, has_overflowed = counts[query] > capacity;
  const bool has_news = counts[query] > track.kept && !has_overflowed;

  u32 count = has_news ? counts[query] : 0;
#pragma unroll 4
  for (u32 i = track.kept + team.lane; i < count; i += TD_TEAM_SIZE) {
    uppers[i] = upper_bound_of(list[i].lower, lengths[list[i].place], slack, coarseness);
  }
  // A list stays crowded if its bounds are loose, as in a tile that spans two clusters. Exact keys then replace them.
  for (int look = 0; look < 2 && count > look * (wanted + capacity / 8); ++look) {
    for (u32 i = team.lane; i < count && look > 0; i += TD_TEAM_SIZE) {
      if (list[i].lower == uppers[i]) continue;
      list[i].lower = uppers[i] = exact_key(queries + (i64)order[query] * cols, leaves, list[i].place, cols);
    }
    team_sync();
    track.bound = tightened(team, track.bound, uppers, count, wanted);
    count = keep_within(team, track.bound, list, uppers, count);
  }
  team_sync();
  if (team.lane != 0 || !is_active) return;

  if (has_news) track.kept = count;
  if (has_overflowed ? track.parts == 1 : track.kept > capacity / 2 && capacity < rows) {
    stragglers[atomic_add(totals + 1, 1u)] = order[query];
    track.parts = 0;
    track.kept = 0;
  } else if (has_overflowed) {
    track.parts /= 4;
  } else if ((track.first_part += track.parts) == PARTS) {
    ++track.stage;
    start_stage(&track, GROWTH * (track.end - track.begin), last_stage, rows);
  }
  if (track.parts > 0 && pass >= last_stage) atomic_add(totals, 1u);
  tracks[query] = track;
  counts[query] = track.kept;
}
