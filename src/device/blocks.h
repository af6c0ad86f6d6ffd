#include "device/launch.h"
