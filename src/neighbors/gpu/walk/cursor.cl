// Where a walk is, if it keeps a node's near children as the bits of a mask.

// A node is also known by its number within its level, and by the 2^shift places that each of its children spans.
typedef struct {
  u32 node, number;
  int shift;
} Cursor;

// The children that are left in each ancestor. The stack shifts, since registers cannot be indexed.
typedef struct {
  u32 left[LEVELS - 1];
} Ancestors;

// Whether a child has any points from `first_place` on.
TD_FUNCTION bool has_places_from(Probe probe, Cursor at, u32 lane, u32 first_place) {
  const u32 child = at.number * TD_TEAM_SIZE + lane;
  return (child >= first_place >> at.shift) & (child < (probe.tree.rows + (1u << at.shift) - 1) >> at.shift);
}

TD_FUNCTION void descend(Cursor* at, Ancestors* ancestors, u32 lane, u32 left) {
  const Cursor child = {at->node * TD_TEAM_SIZE + 1 + lane, at->number * TD_TEAM_SIZE + lane, at->shift - LEAF_SHIFT};
  *at = child;
  TD_UNROLL
  for (int level = LEVELS - 2; level > 0; --level) ancestors->left[level] = ancestors->left[level - 1];
  ancestors->left[0] = left;
}

// Returns the parent's children that are left.
TD_FUNCTION u32 ascend(Cursor* at, Ancestors* ancestors) {
  const Cursor parent = {(at->node - 1) / TD_TEAM_SIZE, at->number / TD_TEAM_SIZE, at->shift + LEAF_SHIFT};
  *at = parent;
  const u32 left = ancestors->left[0];
  TD_UNROLL
  for (int level = 0; level + 2 < LEVELS; ++level) ancestors->left[level] = ancestors->left[level + 1];
  return left;
}
