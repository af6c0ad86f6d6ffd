// Sums down chunks of rows, for any element type.
//
// Work: a work-item per chunk and column; `out` is chunks x cols.

TD_KERNEL(TD_GROUP_SIZE)
void sum_column_chunks(TD_GLOBAL const element* a, i64 rows, i64 cols, i64 chunk_rows, TD_GLOBAL element* out) {
  const i64 first = global_id() / cols * chunk_rows, col = global_id() % cols;
  if (first >= rows) return;
  element sum = 0;
  for (i64 row = first; row < smaller(first + chunk_rows, rows); ++row) sum += a[row * cols + col];
  out[global_id()] = sum;
}

TD_KERNEL(TD_GROUP_SIZE)
void count_equal_in_chunks(TD_GLOBAL const element* a, TD_GLOBAL const element* b, i64 rows, i64 cols, i64 chunk_rows,
                           TD_GLOBAL i64* out) {
  const i64 first = global_id() / cols * chunk_rows, col = global_id() % cols;
  if (first >= rows) return;
  int count = 0;
  for (i64 row = first; row < smaller(first + chunk_rows, rows); ++row) {
    count += a[row * cols + col] == b[row * cols + col];
  }
  out[global_id()] = count;
}
