// A query beside the tree of tree.h. At a node each lane bounds one box, and at a leaf each measures one point.
//
// Defines: those of norms.cl; FIXED_COLS, the column count if the query is to stay in registers, else 0; ROTATED_COLS,
//          the boxes' columns if the tree is rotated, else 0; if it is, the members of RotationSlack as NEAR_SHRINK and
//          so on.

#include "neighbors/gpu/norms.cl"

#define LEAF_SHIFT 5

#if FIXED_COLS
#define COLS FIXED_COLS
#define FOR_COLUMNS TD_UNROLL
typedef const real* Query;
#else
#define COLS probe.tree.cols
#define FOR_COLUMNS
typedef TD_GLOBAL const real* Query;
#endif
#define EACH_COLUMN FOR_COLUMNS for (int col = 0; col < COLS; ++col)

#if ROTATED_COLS
#define BOX_COLS ROTATED_COLS
#define EACH_BOX_COLUMN \
  TD_UNROLL             \
  for (int col = 0; col < BOX_COLS; ++col)
typedef const real* Coordinates;
#else
#define BOX_COLS COLS
#define EACH_BOX_COLUMN EACH_COLUMN
typedef Query Coordinates;
#endif

typedef struct {
  TD_GLOBAL const real* leaves;
  TD_GLOBAL const u32* point_rows;
  TD_GLOBAL const real* bounds;
  TD_GLOBAL const u32* lowest_rows;
  u32 rows;
  u32 first_leaf;  // 0 if the tree is not split.
  int root_shift;
  int cols;
  TD_GLOBAL const real* periods;
} Tree;

typedef struct {
  Tree tree;
  int lane;
  Query query;
  // The query in the boxes' coordinates. In a rotated tree, least keys are lowered as RotationSlack says.
  Coordinates at;
  real near_allowance, far_allowance;
} Probe;

TD_FUNCTION TD_GLOBAL const real* low_corner(Probe probe, u32 node) {
  return probe.tree.bounds + probe.lane + (u64)node * (u32)(2 * BOX_COLS * TD_TEAM_SIZE);
}

TD_FUNCTION real min_key_of_box(Probe probe, u32 node) {
  TD_GLOBAL const real* low = low_corner(probe, node);
  TD_GLOBAL const real* high = low + BOX_COLS * TD_TEAM_SIZE;
  real key = 0;
  EACH_BOX_COLUMN key = with_gap(
      key, gap_to_box(probe.at[col], low[col * TD_TEAM_SIZE], high[col * TD_TEAM_SIZE], probe.tree.periods, col));
#if ROTATED_COLS
  const real near = fma(key, (real)NEAR_SHRINK, -probe.near_allowance);
  key = fmax(fmax(near, fma(key, (real)FAR_SHRINK, -probe.far_allowance)), (real)0);
#endif
  return key;
}

// It holds only if the tree is not rotated.
TD_FUNCTION real max_key_of_box(Probe probe, u32 node) {
  TD_GLOBAL const real* low = low_corner(probe, node);
  TD_GLOBAL const real* high = low + BOX_COLS * TD_TEAM_SIZE;
  real key = 0;
  EACH_BOX_COLUMN key = with_gap(
      key, gap_across_box(probe.at[col], low[col * TD_TEAM_SIZE], high[col * TD_TEAM_SIZE], probe.tree.periods, col));
  return key;
}

TD_FUNCTION TD_GLOBAL const real* point_in(Probe probe, u32 leaf) {
  return probe.tree.leaves + probe.lane + (u64)leaf * (u32)(COLS * TD_TEAM_SIZE);
}

TD_FUNCTION real key_of_point(Probe probe, u32 leaf) {
  TD_GLOBAL const real* point = point_in(probe, leaf);
  real key = 0;
  EACH_COLUMN key = with_gap(key, gap_to_point(probe.query[col], point[col * TD_TEAM_SIZE], probe.tree.periods, col));
  return key;
}

TD_FUNCTION u32 take_highest_bit(u32* bits) {
  const u32 place = 31 - clz(*bits);
  *bits ^= 1u << place;
  return place;
}
