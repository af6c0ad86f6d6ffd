// Sums the parts of a gradient, in a fixed order.
//
// Work: a group takes TD_GROUP_SIZE / helpers consecutive weights, and `helpers` work-items share the parts of each
//       weight's gradient. The first helper then owns the weight.

// The index of the weight that this work-item owns, or -1.
TD_FUNCTION i64 owned_weight(i64 count, int helpers) {
  const i64 weight = group_id() * (TD_GROUP_SIZE / helpers) + local_id();
  return local_id() < TD_GROUP_SIZE / helpers && weight < count ? weight : -1;
}

// This work-item's share of a gradient, which gradient_sum() completes.
TD_FUNCTION real gradient_share(TD_GLOBAL const real* parts, int part_count, i64 count, int helpers) {
  const int width = TD_GROUP_SIZE / helpers;
  const i64 weight = group_id() * width + local_id() % width;
  real sum = 0;
#pragma unroll 8
  for (int part = local_id() / width; part < (weight < count ? part_count : 0); part += helpers) {
    sum += parts[part * count + weight];
  }
  return sum;
}

TD_FUNCTION real gradient_sum(TD_LOCAL real* scratch, real share, int helpers) {
  const int width = TD_GROUP_SIZE / helpers;
  group_sync();
  scratch[local_id()] = share;
  group_sync();
  real sum = 0;
  for (int helper = 0; helper < (local_id() < width ? helpers : 0); ++helper) {
    sum += scratch[helper * width + local_id()];
  }
  return sum;
}
