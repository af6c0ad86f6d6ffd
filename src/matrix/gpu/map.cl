// Maps each value of `a`, with its partner in `b`, to `out`, which may be either of them.
//
// Work:    a work-item per value. Memory is the limit, so one kernel serves every kind and only one is compiled.
// Defines: the values of `kind`, from the host's Map.

TD_KERNEL(TD_GROUP_SIZE)
void map(int kind, TD_GLOBAL const real* a, TD_GLOBAL const real* b, TD_GLOBAL real* out, i64 count, i64 cols,
         real alpha, real beta) {
  const i64 i = global_id();
  if (i >= count) return;
  const real x = a[i];
  switch (kind) {
    case ADD: out[i] = alpha * x + beta * b[i]; break;
    case MULTIPLY: out[i] = x * b[i]; break;
    case LOG: out[i] = log(x < REAL_MIN ? REAL_MIN : x); break;
    case SIGMOID: out[i] = 1 / (1 + exp(-x)); break;
    case SIGMOID_GRADIENT: out[i] = x * b[i] * (1 - b[i]); break;
    case CLIP: out[i] = x < alpha ? alpha : x > beta ? beta : x; break;
    case ADD_ROW: out[i] = x + beta * b[i % cols]; break;
    case SCALE_COLUMNS: out[i] = x * b[i % cols]; break;
    case SCALE_ROWS: out[i] = x * b[i / cols]; break;
  }
}
