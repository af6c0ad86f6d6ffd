// One step of AdamW on a normalised network. Work: a work-item per parameter.
//
// Layout: `shares` has a row with each parameter's share of the rate, and a row with its share of the decay.

#include "nn/pack/rules.cl"

TD_KERNEL(TD_GROUP_SIZE)
void update_parameters(i64 count, TD_GLOBAL real* parameters, TD_GLOBAL real* moments, TD_GLOBAL const real* gradient,
                       TD_GLOBAL const real* shares, real step, real decay, real beta1, real beta2) {
  const i64 i = global_id();
  if (i >= count || shares[i] == 0) return;
  adamw(parameters + i, moments + i, moments + count + i, gradient[i], step * shares[i], 1 - decay * shares[count + i],
        beta1, beta2);
}
