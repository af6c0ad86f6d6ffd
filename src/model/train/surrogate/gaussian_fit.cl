// Each unit's value at each row and then, if `orders` is over 1, its derivative by each input, times their factors.
// `out` is [row][order][unit]. The CPU runs this too.
//
// Work: a work-item per row and unit.

TD_KERNEL(TD_GROUP_SIZE)
void unit_responses(i64 count, TD_GLOBAL const real* rows, TD_GLOBAL const real* factors, TD_GLOBAL const real* centres,
                    TD_GLOBAL const real* scales, i64 units, i64 inputs, i64 orders, TD_GLOBAL real* out) {
  if (global_id() >= count) return;
  const i64 row = global_id() / units, unit = global_id() % units;
  TD_GLOBAL const real* x = rows + row * inputs;
  TD_GLOBAL const real* centre = centres + unit * inputs;
  real square = 0;
  for (i64 i = 0; i < inputs; ++i) {
    const real gap = scales[i] * (x[i] - centre[i]);
    square += gap * gap;
  }
  const real value = exp(-square / 2);
  const i64 first = row * orders;
  out[first * units + unit] = factors[first] * value;
  for (i64 i = 0; i + 1 < orders; ++i)
    out[(first + 1 + i) * units + unit] = factors[first + 1 + i] * scales[i] * scales[i] * (centre[i] - x[i]) * value;
}
