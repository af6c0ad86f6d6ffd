// Adds each work-item's delta to totals[code * stride], unless its code is negative. The whole group must reach the call.
//
// Of the work-items that share a code, the first adds up their deltas in order, so no atomic is needed and a frequent
// code costs no more than a rare one. `codes` and `deltas` have an entry per work-item.
TD_FUNCTION void add_by_code(TD_LOCAL int* codes, TD_LOCAL real* deltas, int code, real delta, TD_GLOBAL real* totals,
                             i64 stride) {
  codes[local_id()] = code;
  deltas[local_id()] = delta;
  group_sync();
  real sum = 0;
  int leader = 0;
#pragma unroll 16
  for (int i = TD_GROUP_SIZE - 1; i >= 0; --i) {
    sum += codes[i] == code ? deltas[i] : 0;
    leader = codes[i] == code ? i : leader;
  }
  if (code >= 0 && leader == local_id()) totals[code * stride] += sum;
  group_sync();
}
