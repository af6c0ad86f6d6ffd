// How the gaps along the columns make a key. See SearchBackend.
//
// Defines: NORM; PERIODIC, whether columns wrap. No two points are then more than 1.5 periods apart.

// In the order of Norm.
enum { SQUARES, SUM, GREATEST };

TD_FUNCTION real with_gap(real key, real gap) {
  if (NORM == SQUARES) return fma(gap, gap, key);
  return NORM == SUM ? key + fabs(gap) : fmax(key, fabs(gap));
}

TD_FUNCTION real gap_to_point(real query, real point, TD_GLOBAL const real* box, int col) {
  if (!PERIODIC) return query - point;
  return fmin(fabs(query - point), fabs(box[col] - fabs(query - point)));
}

// The way round is shortest where the direct way is closest to a period.
TD_FUNCTION real gap_to_box(real query, real low, real high, TD_GLOBAL const real* box, int col) {
  const real gap = query - fmin(fmax(query, low), high);
  if (!PERIODIC) return gap;
  const real farthest = fmax(fabs(query - low), fabs(query - high));
  return fmin(fabs(gap), fmax(fmax(box[col] - farthest, fabs(gap) - box[col]), (real)0));
}
