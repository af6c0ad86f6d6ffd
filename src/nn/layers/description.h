#pragma once

// For model/, until it includes this header's successor.
#include "nn/layers.h"
