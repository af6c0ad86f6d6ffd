// A merge sort of edges by (weight, ends). No two are equal. Work: a work-item per edge.

// Merges each two runs of `length` edges. An edge's new position is its own in its run plus its rank in the other.
TD_KERNEL(TD_GROUP_SIZE)
void merge_runs(i64 count, u32 length, TD_GLOBAL const real* TD_RESTRICT weights, TD_GLOBAL const u64* TD_RESTRICT ends,
                TD_GLOBAL real* merged_weights, TD_GLOBAL u64* merged_ends) {
  if (global_id() >= count) return;
  const u32 at = (u32)global_id(), own = at & ~(length - 1), other = own ^ length;
  const real weight = weights[at];
  const u64 own_ends = ends[at];
  u32 rank = 0;
  for (u32 step = length; step > 0 && rank < length; step /= 2) {
    const u32 last = other + rank + step - 1;
    if (last < count && (weights[last] < weight || (weights[last] == weight && ends[last] < own_ends))) rank += step;
  }
  const u32 to = min(own, other) + (at - own) + rank;
  merged_weights[to] = weight;
  merged_ends[to] = own_ends;
}

TD_KERNEL(TD_GROUP_SIZE) void split_ends(i64 count, TD_GLOBAL const u64* ends, TD_GLOBAL i64* rows) {
  if (global_id() < 2 * count) rows[global_id()] = (u32)(ends[global_id() / 2] >> (global_id() % 2 == 0 ? 32 : 0));
}
