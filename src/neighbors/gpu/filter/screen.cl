// Multiplies each tile by the queries that visit it, and lists the survivors. No product leaves the registers.
//
// Work:    a group takes one job at a time: it rounds QUERIES of a tile's visitors into local memory, and each of its
//          teams takes them through a part of the tile's points.
// Defines: QUERIES, the rows of LEFT_SLABS; TEAMS in a group; STEPS of 16 columns in a row, and CHUNK_STEPS, those that
//          local memory holds at once; and those of records.cl and half.cl.

#include "device/dialect/half.cl"
#include "neighbors/gpu/filter/records.cl"

#define SCREEN_GROUP_SIZE (TEAMS * TD_TEAM_SIZE)
#define RESIDENT_TEAMS 16  // Enough to hide the loads, with room for the sums in registers.
#define TEAM_POINTS (RIGHT_SLABS * SLAB)
#define GREATEST_FLOAT 3.40282347e38f

// A point's *score* is its square times `weight`, less its product with the query. It survives up to `limit`.
typedef struct TD_ALIGNED(8) {
  float weight, limit;
} Test;

// A visitor is rounded at `scale`, and the lower bound of a key is score * unit + base.
typedef struct {
  real scale, unit, base;
  u32 query, number;  // Its positions in the batch and in the queries.
} Visitor;

typedef struct TD_ALIGNED(16) {
  float at[4];
} FourFloats;

TD_FUNCTION void load_for_points(int lane, TD_GLOBAL const float* from, float* values) {
  TD_UNROLL
  for (int c = 0; c < LANE_COLUMNS; c += 4) {
    const FourFloats four = *(TD_GLOBAL const FourFloats*)(from + right_row(lane, c));
    TD_UNROLL
    for (int i = 0; i < 4; ++i) values[c + i] = four.at[i];
  }
}

// The last tile whose jobs start at `job` or before.
TD_FUNCTION int tile_of(u32 job, TD_GLOBAL const u32* job_starts, int tiles) {
  int tile = 0;
  for (int step = 1 << (31 - clz((u32)tiles)); step > 0; step /= 2) {
    tile += job_starts[min(tile + step, tiles)] <= job ? step : 0;
  }
  return tile;
}

// Rounds a chunk of the visitors' columns, a team to a slab. Past the last column it repeats that one, against the
// points' zeros, so that no load waits for a branch.
TD_FUNCTION void round_visitors(TD_LOCAL Slice* slices, TD_LOCAL const Visitor* visitors, TD_GLOBAL const real* queries,
                                TD_GLOBAL const real* center, int cols, int first_step) {
  const int lane = local_id() % TD_TEAM_SIZE;
#pragma unroll 4
  for (int round = 0; round < CEIL_DIV(LEFT_SLABS * CHUNK_STEPS, TEAMS); ++round) {
    const int slab = min(round * TEAMS + local_id() / TD_TEAM_SIZE, LEFT_SLABS * CHUNK_STEPS - 1);
    Slice slice;
    TD_UNROLL
    for (int word = 0; word < 4; ++word) {
      TD_LOCAL const Visitor* visitor = visitors + slab % LEFT_SLABS * SLAB + slice_row(lane, word, true);
      TD_GLOBAL const real* query = queries + (i64)visitor->number * cols;
      const int col = (first_step + slab / LEFT_SLABS) * SLAB + slice_column(lane, word, true);
      const int first = min(col, cols - 1), second = min(col + 1, cols - 1);
      slice.words[word] = pack_halves((float)((query[first] - center[first]) * visitor->scale),
                                      (float)((query[second] - center[second]) * visitor->scale));
    }
    if (slab == round * TEAMS + local_id() / TD_TEAM_SIZE) {
      slices[(slab % LEFT_SLABS * CHUNK_STEPS + slab / LEFT_SLABS) * TD_TEAM_SIZE + lane] = slice;
    }
  }
}

// Turns a team's products into scores, and appends the survivors to their queries' lists. A count goes on past the
// capacity, which tells settle.cl that the list has overflowed. A probe lists only each lane's best point.
TD_FUNCTION void list_survivors(int lane, float (*sums)[LANE_COLUMNS], TD_GLOBAL const float* point_squares,
                                u32 first_place, TD_LOCAL const Test* tests, TD_LOCAL const Visitor* visitors,
                                TD_GLOBAL Survivor* lists, TD_GLOBAL u32* counts, u32 capacity, bool is_probe) {
  float squares[LANE_COLUMNS];
  load_for_points(lane, point_squares + first_place, squares);
  float least[LANE_ROWS];
  bool has_any = false;
  TD_UNROLL
  for (int r = 0; r < LANE_ROWS; ++r) {
    const Test test = tests[left_row(lane, r)];
    TD_UNROLL
    for (int c = 0; c < LANE_COLUMNS; ++c) sums[r][c] = fma(squares[c], test.weight, -sums[r][c]);
    least[r] = sums[r][0];
    TD_UNROLL
    for (int c = 1; c < LANE_COLUMNS; ++c) least[r] = fmin(least[r], sums[r][c]);
    has_any |= least[r] <= test.limit;
  }
  if (!has_any) return;

  // All the atomics are under way before the first answer is needed.
  u32 slots[LANE_ROWS];
  float limits[LANE_ROWS];
  TD_UNROLL
  for (int r = 0; r < LANE_ROWS; ++r) {
    limits[r] = fmin(tests[left_row(lane, r)].limit, is_probe ? least[r] : GREATEST_FLOAT);
    slots[r] = capacity;
    if (least[r] > limits[r]) continue;
    u32 count = 0;
    TD_UNROLL
    for (int c = 0; c < LANE_COLUMNS; ++c) count += sums[r][c] <= limits[r];
    slots[r] = atomic_add(counts + visitors[left_row(lane, r)].query, count);
  }
  TD_UNROLL
  for (int r = 0; r < LANE_ROWS; ++r) {
    if (slots[r] >= capacity) continue;
    const Visitor visitor = visitors[left_row(lane, r)];
    TD_GLOBAL Survivor* next = lists + (i64)visitor.query * (capacity + LIST_SPARE) + slots[r];
    TD_UNROLL
    for (int c = 0; c < LANE_COLUMNS; ++c) {
      const Survivor survivor = {fma((real)sums[r][c], visitor.unit, visitor.base), first_place + right_row(lane, c)};
      if (sums[r][c] <= limits[r]) *next++ = survivor;
    }
  }
}

TD_KERNEL(RESIDENT(SCREEN_GROUP_SIZE, RESIDENT_TEAMS / TEAMS))
void screen(TD_GLOBAL const Slice* TD_RESTRICT packed, TD_GLOBAL const float* TD_RESTRICT squares,
            TD_GLOBAL const float* TD_RESTRICT margins, TD_GLOBAL const real* TD_RESTRICT centers,
            TD_GLOBAL const real* TD_RESTRICT radii, i64 rows, int cols, TD_GLOBAL const real* TD_RESTRICT queries,
            TD_GLOBAL const u32* TD_RESTRICT order, int query_count, TD_GLOBAL const Track* TD_RESTRICT tracks,
            TD_GLOBAL const u32* TD_RESTRICT all_visitors, TD_GLOBAL const u32* TD_RESTRICT visitor_counts,
            TD_GLOBAL const real* TD_RESTRICT query_squares, TD_GLOBAL const u32* TD_RESTRICT job_starts, real slack,
            real error_floor, TD_GLOBAL Survivor* lists, TD_GLOBAL u32* counts, u32 capacity, int is_probe) {
  TD_ARENA(Slice, slices, LEFT_SLABS * CHUNK_STEPS * TD_TEAM_SIZE);
  TD_SHARED Test tests[QUERIES];
  TD_SHARED Visitor visitors[QUERIES];
  const int lane = local_id() % TD_TEAM_SIZE, team = local_id() / TD_TEAM_SIZE;
  const int tiles = (int)CEIL_DIV(rows, TILE_ROWS);

  for (u32 job = (u32)group_id(); job < job_starts[tiles]; job += (u32)group_count()) {
    const i64 tile = tile_of(job, job_starts, tiles);
    const int first = (job - job_starts[tile]) * QUERIES, count = min(QUERIES, (int)visitor_counts[tile] - first);
    const int tile_rows = (int)smaller(TILE_ROWS, rows - tile * TILE_ROWS);
    group_sync();
    if (local_id() < QUERIES) {
      const u32 query = all_visitors[tile * query_count + first + min(local_id(), count - 1)];
      const real square = query_squares[(i64)query * tiles + tile];
      const real radius = radii[tile], length = fmax(length_from(square, error_floor), radius * LEAST_LENGTH);
      const Visitor visitor = {HALF_LENGTH / length, length * ((real)2 / HALF_LENGTH / HALF_LENGTH) * radius,
                               fma(square, 1 - slack, -error_floor), query, order[query]};
      const real limit = fmin((tracks[query].bound - visitor.base) / visitor.unit, (real)GREATEST_FLOAT);
      const Test test = {(float)(radius / length * (HALF_LENGTH * HALF_LENGTH / 2)),
                         local_id() < count ? (float)limit : -GREATEST_FLOAT};
      visitors[local_id()] = visitor;
      tests[local_id()] = test;
    }
    group_sync();
#if CHUNK_STEPS == STEPS
    round_visitors(slices, visitors, queries, centers + tile * cols, cols, 0);
    group_sync();
#endif

    for (int first_point = 0; first_point < tile_rows; first_point += TEAMS * TEAM_POINTS) {
      const u32 place = (u32)(tile * TILE_ROWS) + first_point + team * TEAM_POINTS;
      TD_GLOBAL const Slice* points = packed + (i64)(place / SLAB) * STEPS * TD_TEAM_SIZE;
      // Starting from the margins raises each product by its greatest error, at no cost.
      float sums[LANE_ROWS][LANE_COLUMNS];
      TD_UNROLL
      for (int r = 0; r < LANE_ROWS; ++r) load_for_points(lane, margins + place, sums[r]);
#if CHUNK_STEPS == STEPS
      half_product(lane, sums, slices, STEPS, points, STEPS, STEPS);
#else
      for (int step = 0; step < STEPS; step += CHUNK_STEPS) {
        group_sync();
        round_visitors(slices, visitors, queries, centers + tile * cols, cols, step);
        group_sync();
        half_product(lane, sums, slices, CHUNK_STEPS, points + step * TD_TEAM_SIZE, STEPS,
                     min(CHUNK_STEPS, STEPS - step));
      }
#endif
      list_survivors(lane, sums, squares, place, tests, visitors, lists, counts, capacity, is_probe);
    }
  }
}
