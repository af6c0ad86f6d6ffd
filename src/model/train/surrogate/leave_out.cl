// The diagonal blocks of V V', each of `orders` x `orders`. The CPU runs this too.
//
// Work: a work-item per entry.

TD_KERNEL(TD_GROUP_SIZE)
void diagonal_blocks(i64 count, TD_GLOBAL const real* v, i64 cols, i64 orders, TD_GLOBAL real* out) {
  if (global_id() >= count) return;
  const i64 row = global_id() / orders, other = row - row % orders + global_id() % orders;
  real sum = 0;
  for (i64 i = 0; i < cols; ++i) sum += v[row * cols + i] * v[other * cols + i];
  out[global_id()] = sum;
}
