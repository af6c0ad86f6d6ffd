// Calls the model that surrogate.sh exports. Its inputs and outputs are in the table's own units.

#include <stdio.h>

#include "reach.h"

int main(void) {
  double inputs[reach_INPUTS] = {20, 45, 2};  // The speed, the angle and the height.
  double reach, low, high, slopes[reach_INPUTS];

  reach_interval(inputs, 0.9, &reach, &low, &high);
  printf("reach: %.8f\nlow:   %.8f\nhigh:  %.8f\n", reach, low, high);

  reach_jacobian(inputs, &reach, slopes);
  for (int i = 0; i < reach_INPUTS; ++i) printf("slope by %s: %.5f\n", reach_input_names[i], slopes[i]);

  inputs[0] = 60;
  const int stray = reach_out_of_range(inputs);
  if (stray > 0) printf("%s is out of range\n", reach_input_names[stray - 1]);
  return 0;
}
