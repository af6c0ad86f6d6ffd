#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace tandem {

// rules.cl as C++, for one floating-point type.
template <class real>
struct Rules {
#include "core/dialect-inl.h"
#include "optim/rules.cl"
};

}  // namespace tandem
