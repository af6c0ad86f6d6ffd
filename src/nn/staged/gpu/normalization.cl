// The kernels of NormalizationBackend. normalization.h says what each computes, and the comments here say how its work
// is divided. convolve.cl has the tallies that are fused into a convolution.
//
// Defines: ACTIVATION; RUN, the neighbouring channels that a work-item applies at once, which divides their count.

#define OUTPUT_SPACE TD_GLOBAL
#include "device/dialect/group.cl"
#include "nn/layers/activation_and_loss.cl"
#include "nn/staged/normalization.cl"

typedef struct TD_ALIGNED(4 * RUN) {
  real at[RUN];
} Run;

typedef struct {
  real first, second;
} Totals;

// The sums over the parts of the two tallies of this group's channel.
TD_FUNCTION Totals totals_of(TD_LOCAL real* scratch, TD_GLOBAL const real* tallies, int parts, int channels) {
  real first = 0, second = 0;
#pragma unroll 8
  for (int part = local_id(); part < parts; part += TD_GROUP_SIZE) {
    first += tallies[2 * part * channels + group_id()];
    second += tallies[(2 * part + 1) * channels + group_id()];
  }
  Totals totals;
  totals.first = group_sum(scratch, first);
  totals.second = group_sum(scratch, second);
  return totals;
}

TD_FUNCTION Run factor_run(TD_GLOBAL const real* factors, int row, int channels) {
  return *(TD_GLOBAL const Run*)(factors + row * factor_pitch(channels) + (u32)global_id() * RUN % channels);
}

// A group per channel.
TD_KERNEL(TD_GROUP_SIZE)
void settle(int channels, int statistics, real momentum, real least_variance, TD_GLOBAL const real* tallies, int parts,
            real places, TD_GLOBAL real* parameters, TD_GLOBAL real* running, TD_GLOBAL real* factors) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const Totals totals = totals_of(scratch, tallies, parts, channels);
  if (local_id() > 0) return;
  settle_channel(channels, statistics, momentum, least_variance, totals.first / places, totals.second / places,
                 parameters + group_id(), running + group_id(), factors + group_id());
}

// A work-item per run.
TD_KERNEL(TD_GROUP_SIZE)
void normalize_sums(int channels, TD_GLOBAL const real* TD_RESTRICT factors, i64 runs,
                    TD_GLOBAL const Run* TD_RESTRICT sums, TD_GLOBAL Run* TD_RESTRICT values) {
  if (global_id() >= runs) return;
  const Run scale = factor_run(factors, SCALE, channels), offset = factor_run(factors, OFFSET, channels);
  Run run = sums[global_id()];
  TD_UNROLL
  for (int i = 0; i < RUN; ++i) run.at[i] = activate(ACTIVATION, fma(run.at[i], scale.at[i], offset.at[i]));
  values[global_id()] = run;
}

// A work-item per part and channel. A part takes every `parts`-th place.
TD_KERNEL(TD_GROUP_SIZE)
void tally_deltas(int channels, TD_GLOBAL const real* TD_RESTRICT factors, int parts, i64 count,
                  TD_GLOBAL const real* TD_RESTRICT sums, TD_GLOBAL real* TD_RESTRICT deltas,
                  TD_GLOBAL real* TD_RESTRICT tallies) {
  const int part = (u32)global_id() / channels, channel = (u32)global_id() % channels;
  if (part >= parts) return;
  const real scale = factors[SCALE * factor_pitch(channels) + channel];
  const real offset = factors[OFFSET * factor_pitch(channels) + channel];
  real delta_sum = 0, product_sum = 0;
#pragma unroll 4
  for (i64 at = global_id(); at < count; at += parts * channels) {
    const real y = fma(sums[at], scale, offset);
    const real delta = deltas[at] * activation_slope(ACTIVATION, y, activate(ACTIVATION, y));
    deltas[at] = delta;
    delta_sum += delta;
    product_sum = fma(delta, y, product_sum);
  }
  tallies[2 * part * channels + channel] = delta_sum;
  tallies[(2 * part + 1) * channels + channel] = product_sum;
}

// A group per channel.
TD_KERNEL(TD_GROUP_SIZE)
void settle_deltas(int channels, int statistics, TD_GLOBAL const real* tallies, int parts, real places,
                   TD_GLOBAL const real* parameters, TD_GLOBAL real* gradient, TD_GLOBAL real* factors) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const Totals totals = totals_of(scratch, tallies, parts, channels);
  if (local_id() > 0) return;
  settle_channel_deltas(channels, statistics, places, totals.first, totals.second, parameters + group_id(),
                        gradient + group_id(), factors + group_id());
}

// A work-item per run.
TD_KERNEL(TD_GROUP_SIZE)
void normalize_deltas(int channels, TD_GLOBAL const real* TD_RESTRICT factors, i64 runs,
                      TD_GLOBAL const Run* TD_RESTRICT sums, TD_GLOBAL Run* TD_RESTRICT deltas) {
  if (global_id() >= runs) return;
  const Run scale = factor_run(factors, SCALE, channels), slope = factor_run(factors, DELTA_SLOPE, channels);
  const Run offset = factor_run(factors, DELTA_OFFSET, channels), z = sums[global_id()];
  Run run = deltas[global_id()];
  TD_UNROLL
  for (int i = 0; i < RUN; ++i) run.at[i] = fma(run.at[i], scale.at[i], fma(z.at[i], slope.at[i], offset.at[i]));
  deltas[global_id()] = run;
}
