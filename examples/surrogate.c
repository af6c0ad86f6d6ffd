// Calls the network that surrogate.sh exports. Its inputs and outputs are in the table's own units.

#include <stdio.h>

void reach_predict(const float* inputs, float* outputs);

int main(void) {
  const float speed_angle_height[] = {20, 45, 2};
  float reach = 0;
  reach_predict(speed_angle_height, &reach);
  printf("reach: %.2f\n", reach);
  return 0;
}
