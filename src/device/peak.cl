// Nothing but multiply-adds, in enough chains to hide their latency. Work: STEPS x CHAINS of them for each work-item.
//
// Defines: CHAINS, STEPS.

TD_KERNEL(TD_GROUP_SIZE)
void multiply_add(real factor, TD_GLOBAL real* out) {
  real chains[CHAINS];
  TD_UNROLL
  for (int i = 0; i < CHAINS; ++i) chains[i] = (real)(local_id() + i);
#pragma unroll 16
  for (int step = 0; step < STEPS; ++step) {
    TD_UNROLL
    for (int i = 0; i < CHAINS; ++i) chains[i] = fma(chains[i], factor, (real)1);
  }
  real sum = 0;
  TD_UNROLL
  for (int i = 0; i < CHAINS; ++i) sum += chains[i];
  out[global_id()] = sum;
}
