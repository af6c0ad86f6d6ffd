// Fills one level of the ranges that ranges.h describes.
//
// Work: a work-item per box.

// Box i has the 32 entries from 32 i on: values, if `to_greatest` is 0, or else the ranges of one node's boxes.
TD_KERNEL(TD_GROUP_SIZE)
void fill_ranges(i64 boxes, TD_GLOBAL element* entries, i64 first_child, i64 children, i64 to_greatest,
                 i64 first_range) {
  const i64 box = global_id();
  if (box >= boxes) return;
  const TD_GLOBAL element* child = entries + first_child + box * (32 + to_greatest);
  element least = -1;
  element greatest = -1;
  for (int i = 0; i < (box < children ? 32 : 0); ++i) {
    least = least < 0 || (child[i] >= 0 && child[i] < least) ? child[i] : least;
    greatest = child[i + to_greatest] > greatest ? child[i + to_greatest] : greatest;
  }
  entries[first_range + box + box / 32 * 32] = least;
  entries[first_range + box + box / 32 * 32 + 32] = greatest;
}
