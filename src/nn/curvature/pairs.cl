// Where the pairs of layer_pairs.h lie. The kernels include this file, and so does the CPU's back end.

// The pairs of a feature from one run and a feature from another. Of a run with itself, only one order counts.
// They are numbered by cells of side x side pairs, so that a few features make a whole cell.
typedef struct {
  int first, first_count, second, second_count;
  int side;
} Pairs;

// Two features, each as an index within its run.
typedef struct {
  int first, second;
} Pair;

TD_FUNCTION Pair pair_at(Pairs pairs, int number) {
  const int cell = number / (pairs.side * pairs.side), across = (pairs.second_count + pairs.side - 1) / pairs.side;
  int row = cell / across, before = row * across;
  if (pairs.first == pairs.second) {
    row = (int)sqrt(2 * (real)cell) + 1;
    while (row * (row + 1) / 2 > cell) --row;
    before = row * (row + 1) / 2;
  }
  const Pair pair = {row * pairs.side + number / pairs.side % pairs.side,
                     (cell - before) * pairs.side + number % pairs.side};
  return pair;
}

TD_FUNCTION bool is_wanted(Pairs pairs, Pair pair) {
  return pair.first < pairs.first_count && pair.second < pairs.second_count &&
         (pairs.first != pairs.second || pair.second <= pair.first);
}

// The index of a parameter within its layer. The last input is the 1 that the biases multiply.
TD_FUNCTION i64 parameter_of(int unit, int units, int input, int inputs_and_one) {
  const i64 inputs = inputs_and_one - 1;
  return input < inputs ? unit * inputs + input : units * inputs + unit;
}

TD_FUNCTION void add_below_diagonal(TD_GLOBAL real* gram, i64 size, i64 a, i64 b, real sum) {
  gram[a > b ? a * size + b : b * size + a] += sum;
}

// Adds the sum for a pair of deltas and a pair of inputs to the entries that it stands for: two, within one layer.
TD_FUNCTION void place_sum(Pairs deltas, Pair units, Pairs inputs, Pair from, i64 first_parameter, i64 second_parameter,
                           real sum, TD_GLOBAL real* gram, i64 size) {
  if (!is_wanted(deltas, units) || !is_wanted(inputs, from)) return;
  const bool has_mirror = deltas.first == deltas.second && units.first != units.second && from.first != from.second;
  for (int mirrored = 0; mirrored < (has_mirror ? 2 : 1); ++mirrored) {
    const int first = mirrored ? from.second : from.first, second = mirrored ? from.first : from.second;
    add_below_diagonal(
        gram, size, first_parameter + parameter_of(units.first, deltas.first_count, first, inputs.first_count),
        second_parameter + parameter_of(units.second, deltas.second_count, second, inputs.second_count), sum);
  }
}
