// A network of two tanh layers and one output, with its derivatives by the inputs. The CPU runs these too.
//
// Each sample has `orders` rows: its values, and then their changes along each input. A layer's rows end in a further
// column for the bias, which is 1 for values and 0 for changes. So one product takes both kinds through a layer.

// Work: a work-item per sample and column.
TD_KERNEL(TD_GROUP_SIZE)
void tanh_forward(i64 count, TD_GLOBAL const real* sums, i64 units, i64 orders, TD_GLOBAL real* out) {
  if (global_id() >= count) return;
  const i64 first = global_id() / (units + 1) * orders, unit = global_id() % (units + 1);
  const real value = unit < units ? 1 - 2 / (exp(2 * sums[first * units + unit]) + 1) : 1;
  out[first * (units + 1) + unit] = value;
  for (i64 row = first + 1; row < first + orders; ++row)
    out[row * (units + 1) + unit] = unit < units ? (1 - value * value) * sums[row * units + unit] : 0;
}

// Takes each residual's derivatives by a layer's outputs back to its sums. `own` has those by the residual's own row.
// A row of changes also depends on its sample's values, and `shared` has those derivatives, if `orders` is over 1.
//
// Work: a work-item per row and unit.
TD_KERNEL(TD_GROUP_SIZE)
void tanh_backward(i64 count, TD_GLOBAL const real* outputs, i64 units, i64 orders, TD_GLOBAL const real* own,
                   TD_GLOBAL const real* shared, TD_GLOBAL real* own_deltas, TD_GLOBAL real* shared_deltas) {
  if (global_id() >= count) return;
  const i64 row = global_id() / units, unit = global_id() % units, at = row * (units + 1) + unit;
  const i64 order = orders > 1 ? row % orders : 0;
  const real value = outputs[at - order * (units + 1)], slope = 1 - value * value;
  own_deltas[global_id()] = slope * own[at];
  if (orders > 1) shared_deltas[global_id()] = order > 0 ? slope * shared[at] - 2 * value * outputs[at] * own[at] : 0;
}

// A layer's columns of the Jacobian, which start at `first_column` of `stride`.
//
// Work: a work-item per row and unit.
TD_KERNEL(TD_GROUP_SIZE)
void jacobian_columns(i64 count, TD_GLOBAL const real* inputs, i64 width, i64 units, i64 orders,
                      TD_GLOBAL const real* own_deltas, TD_GLOBAL const real* shared_deltas, i64 first_column,
                      i64 stride, TD_GLOBAL real* jacobian) {
  if (global_id() >= count) return;
  const i64 row = global_id() / units, unit = global_id() % units;
  const real own = own_deltas[global_id()], shared = orders > 1 ? shared_deltas[global_id()] : 0;
  TD_GLOBAL const real* in = inputs + row * width;
  TD_GLOBAL const real* values = orders > 1 ? in - row % orders * width : in;
  TD_GLOBAL real* out = jacobian + row * stride + first_column + unit * width;
  for (i64 i = 0; i < width; ++i) out[i] = own * in[i] + shared * values[i];
}
