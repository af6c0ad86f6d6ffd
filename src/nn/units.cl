// Activations and losses.
//
// Defines: OUTPUT_SPACE, the address space of a row's outputs.

// In the orders of Activation, Loss and Product.
enum { LINEAR, SIGMOID, TANH, RELU };
enum { SQUARED, CROSS_ENTROPY };
enum { OUTPUTS, LOSS, GRADIENT };

TD_FUNCTION real activate(int activation, real z) {
  if (activation == SIGMOID) return 1 / (1 + exp(-z));
  if (activation == TANH) return tanh(z);
  return activation == RELU && z < 0 ? 0 : z;  // fmax() would hide NaN.
}

// The derivative with respect to a unit's sum, from that with respect to its value y.
TD_FUNCTION real through(int activation, real slope, real y) {
  if (activation == SIGMOID) return slope * fma(-y, y, y);
  if (activation == TANH) return slope * fma(-y, y, (real)1);
  return activation == RELU && y <= 0 ? 0 : slope;
}

// Returns one row's loss, and replaces its outputs by `scale` times the derivatives with respect to their sums.
TD_FUNCTION real row_loss(int kind, int activation, OUTPUT_SPACE real* outputs, TD_GLOBAL const real* targets,
                          int count, real scale) {
  real loss = 0;
  if (kind == SQUARED) {
    TD_UNROLL
    for (int i = 0; i < count; ++i) {
      const real error = outputs[i] - targets[i];
      loss = fma(error, error, loss);
      outputs[i] = through(activation, 2 * scale * error, outputs[i]);
    }
    return loss;
  }

  real top = outputs[0], exponentials = 0, mass = 0;
  TD_UNROLL
  for (int i = 1; i < count; ++i) top = fmax(top, outputs[i]);
  TD_UNROLL
  for (int i = 0; i < count; ++i) {
    exponentials += exp(outputs[i] - top);
    mass += targets[i];
    loss = fma(targets[i], top - outputs[i], loss);
  }
  const real share = mass / exponentials;
  TD_UNROLL
  for (int i = 0; i < count; ++i) {
    outputs[i] = through(activation, scale * fma(exp(outputs[i] - top), share, -targets[i]), outputs[i]);
  }
  return fma(mass, log(exponentials), loss);
}
