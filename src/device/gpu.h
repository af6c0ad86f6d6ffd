#include "device/hardware/gpu.h"
