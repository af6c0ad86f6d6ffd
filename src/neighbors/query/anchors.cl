// A place's *anchor* is the first place of its leaf. That of a leaf's first place is the first place of the least subtree
// that it does not start. Anchors make a shallow tree of all places, in which every subtree of the k-d tree is connected.
TD_FUNCTION u32 anchor_of(u32 place) { return place % 32 != 0 ? place / 32 * 32 : place & (place - 1); }
