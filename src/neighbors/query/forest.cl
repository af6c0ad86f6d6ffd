// Disjoint sets that any number of work-items may unite at once, without locks. Each place has a parent that is no
// higher than itself, so there are no cycles, and a set's root is its lowest place whatever the order of the unions.

#include "device/dialect/atomics.cl"

// Each place on the way is pointed at its grandparent. A late store only leaves a longer path to the same root.
TD_FUNCTION u32 find_root(TD_GLOBAL u32* parents, u32 place) {
  for (u32 parent = load_relaxed(parents + place); parent != place;) {
    const u32 grandparent = load_relaxed(parents + parent);
    if (grandparent != parent) store_relaxed(parents + place, grandparent);
    place = parent;
    parent = grandparent;
  }
  return place;
}

// True is final. False may be out of date at once.
TD_FUNCTION bool are_united(TD_GLOBAL u32* parents, u32 a, u32 b) {
  return a == b || find_root(parents, a) == find_root(parents, b);
}

// Returns the root that this call has put below another, or 0 if the two were united already.
TD_FUNCTION u32 unite(TD_GLOBAL u32* parents, u32 a, u32 b) {
  a = find_root(parents, a);
  b = find_root(parents, b);
  while (a != b) {
    const u32 high = max(a, b);
    b = min(a, b);
    const u32 seen = compare_and_swap(parents + high, high, b);
    if (seen == high) return high;
    a = find_root(parents, seen);
  }
  return 0;
}
