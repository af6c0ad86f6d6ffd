// The function of squash.h, in place.
//
// Work: a work-item per value.

TD_KERNEL(TD_GROUP_SIZE)
void squash(TD_GLOBAL real* values, i64 count, real knee, real reach) {
  if (global_id() >= count) return;
  const real x = values[global_id()], excess = fabs(x) - knee;
  if (excess > 0) values[global_id()] = (x < 0 ? -1 : 1) * (knee + reach - reach / (1 + excess / reach));
}
