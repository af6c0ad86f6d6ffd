// What the kernels of the filtered search hand to each other. filter.cpp describes their order.
//
// Defines: TILE_ROWS; TRACK_BYTES and PAIR_BYTES, the room that the host gives to the records below;
//          LIST_SPARE, the entries after a list's capacity, which take the rest of a lane's survivors as it overflows.

// Rows are scaled to at most this length before they are rounded to float16, which then hardly ever underflows.
#define HALF_LENGTH 16384
// No length counts as less than this share of its tile's radius, which covers the values that do underflow.
#define LEAST_LENGTH ((real)0x1p-20)

// A row's length from its square. The floor keeps a product of two lengths over HALF_LENGTH^2 from underflowing.
TD_FUNCTION real length_from(real square, real error_floor) {
  return sqrt(fma(error_floor, (real)HALF_LENGTH * HALF_LENGTH, square));
}

TD_FUNCTION TD_GLOBAL const real* point_at(TD_GLOBAL const real* leaves, i64 place, int cols) {
  return leaves + place / TD_TEAM_SIZE * cols * TD_TEAM_SIZE + place % TD_TEAM_SIZE;
}

TD_FUNCTION real exact_key(TD_GLOBAL const real* query, TD_GLOBAL const real* leaves, u32 place, int cols) {
  TD_GLOBAL const real* point = point_at(leaves, place, cols);
  real key = 0;
#pragma unroll 16
  for (int col = 0; col < cols; ++col) {
    const real gap = query[col] - point[col * TD_TEAM_SIZE];
    key = fma(gap, gap, key);
  }
  return key;
}

#define PARTS 16

typedef struct TD_ALIGNED(8) {
  int begin, end;
} Window;

// How far a query has come. In each *stage* it meets a window of tiles around its home, less the window of the stage
// before. A pass takes those whose number modulo PARTS is in [first_part, first_part + parts).
typedef struct {
  Window window, done;  // The window is empty once the query is finished.
  int first_part, parts;
  int home, stage;
  u32 kept;    // The survivors of the passes before.
  real bound;  // No key above it is wanted.
} Track;

// A lower bound on the key of the point at a place in the leaves.
typedef struct TD_ALIGNED(PAIR_BYTES) {
  real lower;
#if TD_FLOAT64
  u64 place;  // Padding would be copied without having been written.
#else
  u32 place;
#endif
} Survivor;

typedef char host_allocates_whole_records[sizeof(Track) == TRACK_BYTES && sizeof(Survivor) == PAIR_BYTES ? 1 : -1];
