// How the gaps along the columns make a key. See SearchBackend in query/backend.h.
//
// Defines: IS_SQUARED_L2 and IS_L1 (with neither, the norm is the greatest gap); PERIODIC, whether there are periods;
//          HAS_CODES, whether some of those are minus a cap, as KernelMetric says.
// Periodic points are never more than 1.5 periods apart.

TD_FUNCTION real with_gap(real key, real gap) {
  if (IS_SQUARED_L2) return fma(gap, gap, key);
  return IS_L1 ? key + fabs(gap) : fmax(key, fabs(gap));
}

// Absent points and boxes must stay at infinity.
TD_FUNCTION real capped(real gap, real period) {
  return HAS_CODES && period < 0 && gap < REAL_INFINITY ? fmin(gap, -period) : gap;
}

TD_FUNCTION real gap_to_point(real query, real point, TD_GLOBAL const real* periods, int col) {
  if (!PERIODIC) return query - point;
  return capped(fmin(fabs(query - point), fabs(periods[col] - fabs(query - point))), periods[col]);
}

// The least gap, if direct gaps range from `nearest` to `farthest`. The gap across the periodic boundary is least where
// the direct gap is closest to a period.
TD_FUNCTION real least_gap(real nearest, real farthest, real period) {
  return capped(fmin(nearest, fmax(fmax(period - farthest, nearest - period), (real)0)), period);
}

TD_FUNCTION real gap_to_box(real query, real low, real high, TD_GLOBAL const real* periods, int col) {
  const real gap = query - fmin(fmax(query, low), high);
  return PERIODIC ? least_gap(fabs(gap), fmax(fabs(query - low), fabs(query - high)), periods[col]) : gap;
}

TD_FUNCTION real gap_between_boxes(real low, real high, real other_low, real other_high, TD_GLOBAL const real* periods,
                                   int col) {
  const real gap = fmax(fmax(other_low - high, low - other_high), (real)0);
  return PERIODIC ? least_gap(gap, fmax(other_high - low, high - other_low), periods[col]) : gap;
}

// No point in the box has a greater gap.
TD_FUNCTION real gap_across_box(real query, real low, real high, TD_GLOBAL const real* periods, int col) {
  const real farthest = fmax(fabs(query - low), fabs(query - high));
  if (!PERIODIC) return farthest;
  const real nearest = fabs(query - fmin(fmax(query, low), high));
  return capped(fmin(farthest, fmax(fabs(periods[col] - nearest), fabs(periods[col] - farthest))), periods[col]);
}
