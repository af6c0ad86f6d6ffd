// The kernels of CodedBackend. backend.h says what they compute, and the comments here say how the work is divided.
//
// Layout: `columns` has each column's first input and count of categories, and `coded` lists the columns of codes.
//         A member has `parameters` parameters, and its narrow network has `narrow_parameters`.

#include "device/dialect/group.cl"
#include "nn/coded/gpu/add_by_code.cl"

// A work-item per dense input, which finds its column by bisection. `list_size` is 0 without a list.
TD_KERNEL(TD_GROUP_SIZE)
void expand(TD_GLOBAL const i64* columns, int column_count, TD_GLOBAL const real* offsets,
            TD_GLOBAL const real* unknowns, i64 inputs, TD_GLOBAL const real* values, i64 held_rows,
            TD_GLOBAL const i64* list, i64 list_size, i64 first, i64 rows, i64 count, TD_GLOBAL real* out) {
  if (global_id() >= count) return;
  const i64 row = global_id() / inputs, input = global_id() % inputs;
  real value = 0;
  if (row < rows) {
    int column = 0;
    for (int end = column_count; end - column > 1;) {
      const int middle = (column + end) / 2;
      if (columns[2 * middle] <= input) {
        column = middle;
      } else {
        end = middle;
      }
    }
    // A list is not checked, so a row outside the data becomes the nearest inside.
    const i64 held = list_size > 0 ? max((i64)0, smaller(list[first + row], held_rows - 1)) : first + row;
    value = values[held * column_count + column];
    if (columns[2 * column + 1] > 0) {
      value = value < 0 ? unknowns[input] : (real)((i64)value == input - columns[2 * column] ? 1 : 0) - offsets[input];
    }
  }
  out[global_id()] = value;
}

// The place among all the members' parameters of the narrow networks' parameter `i`, or -1 for the weight of a code.
TD_FUNCTION i64 whole_place(TD_GLOBAL const i64* columns, int column_count, i64 inputs, int units, i64 parameters,
                            i64 narrow_parameters, i64 i) {
  const i64 start = i / narrow_parameters * parameters, own = i % narrow_parameters;
  const i64 unit = own / column_count, column = own % column_count;
  if (unit >= units) return start + own + (parameters - narrow_parameters);
  return columns[2 * column + 1] > 0 ? -1 : start + unit * inputs + columns[2 * column];
}

// Writes the narrow weights and the codes. A work-item for each of whichever are more.
TD_KERNEL(TD_GROUP_SIZE)
void narrow_block(TD_GLOBAL const i64* columns, int column_count, TD_GLOBAL const i64* coded, int coded_count,
                  i64 inputs, int members, int units, i64 parameters, i64 narrow_parameters,
                  TD_GLOBAL const real* weights, TD_GLOBAL const real* values, i64 rows, TD_GLOBAL real* narrow_weights,
                  TD_GLOBAL int* codes) {
  const i64 i = global_id();
  if (i < members * narrow_parameters) {
    const i64 place = whole_place(columns, column_count, inputs, units, parameters, narrow_parameters, i);
    narrow_weights[i] = place < 0 ? 0 : weights[place];
  }
  if (i < coded_count * rows) codes[i] = (int)values[i % rows * column_count + coded[i / rows]];
}

// A group per member and unit. A row's addend belongs to one work-item throughout.
TD_KERNEL(TD_GROUP_SIZE)
void gather_addends(TD_GLOBAL const i64* columns, TD_GLOBAL const i64* coded, int coded_count,
                    TD_GLOBAL const real* TD_RESTRICT offsets, TD_GLOBAL const real* TD_RESTRICT unknowns, i64 inputs,
                    int units, i64 parameters, TD_GLOBAL const real* TD_RESTRICT weights,
                    TD_GLOBAL const int* TD_RESTRICT codes, i64 rows, TD_GLOBAL real* TD_RESTRICT addends) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  weights += group_id() / units * parameters + group_id() % units * inputs;
  addends += group_id() * rows;
  for (int k = 0; k < coded_count; ++k) {
    const i64 first = columns[2 * coded[k]], end = first + columns[2 * coded[k] + 1];
    real offset = 0, unknown = 0;
#pragma unroll 4
    for (i64 input = first + local_id(); input < end; input += TD_GROUP_SIZE) {
      offset = fma(weights[input], offsets[input], offset);
      unknown = fma(weights[input], unknowns[input], unknown);
    }
    offset = group_sum(scratch, offset);
    unknown = group_sum(scratch, unknown);
#pragma unroll 4
    for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
      const int code = codes[k * rows + row];
      addends[row] = (k == 0 ? 0 : addends[row]) + (code < 0 ? unknown : weights[first + code] - offset);
    }
  }
}

// Sums the narrow gradient's parts into their places. A work-item per narrow parameter.
TD_KERNEL(TD_GROUP_SIZE)
void widen_gradient(TD_GLOBAL const i64* columns, int column_count, i64 inputs, int members, int units, i64 parameters,
                    i64 narrow_parameters, TD_GLOBAL const real* TD_RESTRICT narrow_parts, i64 parts,
                    TD_GLOBAL real* gradient, int is_first) {
  const i64 i = global_id(), count = members * narrow_parameters;
  if (i >= count) return;
  const i64 place = whole_place(columns, column_count, inputs, units, parameters, narrow_parameters, i);
  if (place < 0) return;
  real sum = 0;
#pragma unroll 8
  for (i64 part = 0; part < parts; ++part) sum += narrow_parts[part * count + i];
  gradient[place] = is_first ? sum : gradient[place] + sum;
}

// A group per member, unit and column of codes, which alone writes those weights' gradients.
TD_KERNEL(TD_GROUP_SIZE)
void scatter_deltas(TD_GLOBAL const i64* columns, TD_GLOBAL const i64* coded, int coded_count,
                    TD_GLOBAL const real* TD_RESTRICT offsets, TD_GLOBAL const real* TD_RESTRICT unknowns, i64 inputs,
                    int units, i64 parameters, TD_GLOBAL const int* TD_RESTRICT codes,
                    TD_GLOBAL const real* TD_RESTRICT deltas, i64 rows, TD_GLOBAL real* gradient, int is_first) {
  TD_SHARED real shared_deltas[TD_GROUP_SIZE];
  TD_SHARED int shared_codes[TD_GROUP_SIZE];
  const i64 unit = group_id() / coded_count, k = group_id() % coded_count;
  const i64 first = columns[2 * coded[k]], end = first + columns[2 * coded[k] + 1];
  gradient += unit / units * parameters + unit % units * inputs;
  deltas += unit * rows;
  codes += k * rows;

  real known = 0, unknown = 0;
#pragma unroll 4
  for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
    known += codes[row] < 0 ? 0 : deltas[row];
    unknown += codes[row] < 0 ? deltas[row] : 0;
  }
  known = group_sum(shared_deltas, known);
  unknown = group_sum(shared_deltas, unknown);
#pragma unroll 4
  for (i64 input = first + local_id(); input < end; input += TD_GROUP_SIZE) {
    gradient[input] = (is_first ? 0 : gradient[input]) + (unknown * unknowns[input] - known * offsets[input]);
  }
  group_sync();

  for (i64 begin = 0; begin < rows; begin += TD_GROUP_SIZE) {
    const i64 row = begin + local_id();
    add_by_code(shared_codes, shared_deltas, row < rows ? codes[row] : -1, row < rows ? deltas[row] : 0,
                gradient + first, 1);
  }
}
