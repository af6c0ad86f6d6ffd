// What a collector is given: the host's SearchBlock, and the rows that a query leaves out.
//
// Defines: those of pass.cl and probe.cl; SKIP_NOTHING and so on, the values of Skip;
//          VALUE, the type of the values.

#include "neighbors/gpu/pass.cl"
#include "neighbors/gpu/walk/probe.cl"

typedef struct {
  Pass pass;
  TD_GLOBAL const u32* point_rows;
  int skip;
  int takes_whole_boxes;
  TD_GLOBAL const real* edges;
  TD_GLOBAL const VALUE* values;
  u32 places;  // With the last leaf's padding.
  i64 enough;
  TD_GLOBAL u32* parents;
  TD_GLOBAL const real* core_keys;
  TD_GLOBAL u32* component_bounds;
  TD_GLOBAL const i64* starts;
  TD_GLOBAL int* mismatch;
} Block;

// Where the least value in one box of a node is, as query/ranges.h lays them out. The greatest is 32 entries on.
TD_FUNCTION u64 range_in(Block block, u32 node, int lane) { return block.places + 2 * TD_TEAM_SIZE * node + lane; }

// The places before `first_place` are left out, and so are `row_count` rows from `first_row` on.
typedef struct {
  u32 first_place;
  u32 first_row, row_count;
} Skipped;

TD_FUNCTION Skipped skipped_by(Block block, i64 query) {
  const u32 own = own_row_of(block.pass, query);  // NO_ROW + 1 is 0.
  Skipped skipped = {0, own, own != NO_ROW};
  if (block.skip == SKIP_NOTHING) skipped.row_count = 0;
  if (block.skip == SKIP_ROWS_UP_TO_OWN) skipped.first_row = 0, skipped.row_count = own + 1;
  if (block.skip == SKIP_PLACES_UP_TO_OWN) skipped.first_place = own + 1, skipped.row_count = 0;
  return skipped;
}
