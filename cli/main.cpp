#include <iostream>

#include "tandem/device/device.h"

int main() {
  for (const tandem::Device& device : tandem::devices()) {
    std::cout << to_string(device) << '\t' << device.info().name << '\n';
  }
}
