// How the gaps along the columns make a key. See SearchBackend.
//
// Defines: NORM; PERIODIC, whether columns wrap. No two points are then more than 1.5 periods apart.

// In the order of Norm.
enum { NORM_SQUARED_L2, NORM_L1, NORM_LINF };

TD_FUNCTION real with_gap(real key, real gap) {
  if (NORM == NORM_SQUARED_L2) return fma(gap, gap, key);
  return NORM == NORM_L1 ? key + fabs(gap) : fmax(key, fabs(gap));
}

TD_FUNCTION real gap_to_point(real query, real point, TD_GLOBAL const real* periods, int col) {
  if (!PERIODIC) return query - point;
  return fmin(fabs(query - point), fabs(periods[col] - fabs(query - point)));
}

// The way round is shortest where the direct way is closest to a period.
TD_FUNCTION real gap_to_box(real query, real low, real high, TD_GLOBAL const real* periods, int col) {
  const real gap = query - fmin(fmax(query, low), high);
  if (!PERIODIC) return gap;
  const real farthest = fmax(fabs(query - low), fabs(query - high));
  return fmin(fabs(gap), fmax(fmax(periods[col] - farthest, fabs(gap) - periods[col]), (real)0));
}
