// Reductions along rows.
//
// Work: team kernels, a team per row or per chunk of a row. Lane i takes columns i, i + 32 and so on.

#include "device/dialect/team.cl"

TD_KERNEL(TEAM_GROUP_SIZE)
void sum_row_chunks(TD_GLOBAL const real* a, i64 rows, i64 cols, i64 chunk_cols, TD_GLOBAL real* out) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  const i64 chunks = CEIL_DIV(cols, chunk_cols), row = team_id() / chunks, first = team_id() % chunks * chunk_cols;
  if (is_spare_team(row >= rows)) return;
  real sum = 0;
  for (i64 col = first + team.lane; col < smaller(first + chunk_cols, cols); col += TD_TEAM_SIZE) {
    sum += a[row * cols + col];
  }
  sum = team_sum(team, sum);
  if (team.lane == 0) out[team_id()] = sum;
}

// An order in which NaN is the greatest value.
TD_FUNCTION bool is_less(real x, real y) { return x == x && !(x >= y); }

TD_KERNEL(TEAM_GROUP_SIZE)
void row_argmax(TD_GLOBAL const real* a, i64 rows, i64 cols, TD_GLOBAL real* maxima, TD_GLOBAL i64* columns) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  if (is_spare_team(team_id() >= rows)) return;
  TD_GLOBAL const real* row = a + team_id() * cols;
  i64 best = 0;
  real greatest = row[0];
  for (i64 col = team.lane; col < cols; col += TD_TEAM_SIZE) {
    if (is_less(greatest, row[col])) greatest = row[best = col];
  }
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) {
    const i64 high = team_broadcast_u32(team, (u32)(best >> 32), team.lane ^ gap);
    const i64 other = high << 32 | team_broadcast_u32(team, (u32)best, team.lane ^ gap);
    if (is_less(greatest, row[other]) || (other < best && !is_less(row[other], greatest))) greatest = row[best = other];
  }
  if (team.lane == 0) {
    maxima[team_id()] = greatest;
    columns[team_id()] = best;
  }
}

// `out` may be `a`.
TD_KERNEL(TEAM_GROUP_SIZE)
void softmax(TD_GLOBAL const real* a, i64 rows, i64 cols, TD_GLOBAL const real* maxima, TD_GLOBAL real* out) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  if (is_spare_team(team_id() >= rows)) return;
  const i64 first = team_id() * cols + team.lane, end = (team_id() + 1) * cols;
  real sum = 0;
  for (i64 i = first; i < end; i += TD_TEAM_SIZE) sum += exp(a[i] - maxima[team_id()]);
  sum = team_sum(team, sum);
  for (i64 i = first; i < end; i += TD_TEAM_SIZE) out[i] = exp(a[i] - maxima[team_id()]) / sum;
}
