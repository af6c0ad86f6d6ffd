// How one channel of a batch normalisation gets its factors from its tallies. normalization.h has the terms. The
// kernels and the CPU's back end both include this file.

// cpu/normalization.cpp asserts that these agree with normalization.h.
enum { BATCH_STATISTICS, RUNNING_STATISTICS, ADOPTED_STATISTICS };
// y = SCALE z + OFFSET, and the delta of z is SCALE times the delta of y, plus DELTA_SLOPE z + DELTA_OFFSET.
enum { SCALE, OFFSET, MEAN, PRECISION, DELTA_SLOPE, DELTA_OFFSET, FACTOR_ROWS };
enum { FACTOR_COLUMNS = 64 };

TD_FUNCTION int factor_pitch(int channels) { return (channels + FACTOR_COLUMNS - 1) / FACTOR_COLUMNS * FACTOR_COLUMNS; }

// Each pointer is to the channel's own column.
TD_FUNCTION void settle_channel(int channels, int statistics, real momentum, real least_variance, real mean,
                                real mean_square, TD_GLOBAL real* parameters, TD_GLOBAL real* running,
                                TD_GLOBAL real* factors) {
  real variance = fmax((real)0, mean_square - mean * mean);
  if (statistics == RUNNING_STATISTICS) {
    mean = running[0];
    variance = running[channels];
  } else {
    // The mean's own movement from batch to batch is part of the variance of all the rows.
    const real gap = mean - running[0];
    running[0] += momentum * gap;
    running[channels] += momentum * (variance + (1 - momentum) * gap * gap - running[channels]);
  }
  if (statistics == ADOPTED_STATISTICS) {
    parameters[0] = log(variance + least_variance) / 2;
    parameters[channels] = mean;
  }
  const int pitch = factor_pitch(channels);
  const real scale = exp(parameters[0]) / sqrt(variance + least_variance);
  factors[SCALE * pitch] = scale;
  factors[OFFSET * pitch] = parameters[channels] - scale * mean;
  factors[MEAN * pitch] = mean;
  factors[PRECISION * pitch] = 1 / (variance + least_variance);
}

// Through the batch's mean and variance, each z moves every y. Running statistics are constants.
TD_FUNCTION void settle_channel_deltas(int channels, int statistics, real places, real delta_sum, real product_sum,
                                       TD_GLOBAL const real* parameters, TD_GLOBAL real* gradient,
                                       TD_GLOBAL real* factors) {
  const int pitch = factor_pitch(channels);
  const real of_log_gain = product_sum - parameters[channels] * delta_sum;
  gradient[0] = of_log_gain;
  gradient[channels] = delta_sum;
  const real share = statistics == RUNNING_STATISTICS ? 0 : 1 / places;
  const real slope = -share * of_log_gain * factors[PRECISION * pitch];
  factors[DELTA_SLOPE * pitch] = slope;
  factors[DELTA_OFFSET * pitch] = -share * delta_sum * factors[SCALE * pitch] - slope * factors[MEAN * pitch];
}
