#pragma once

#include "model/export/c_text.h"
#include "tandem/model/preprocessor.h"

namespace tandem {

// A preprocessor as static C functions, all in double:
//   STEM_input(inputs, i)           Input i, or what fills its gap.
//   STEM_scaled(inputs, i)          That input as the networks take it.
//   STEM_scaled_slope(inputs, i)    The derivative of the second by the first, which is 0 for a category.
// A regression also has these:
//   STEM_target(scaled, i)          Target i in its own units.
//   STEM_target_slope(target, i)    The derivative of that by a network's output, from the target.
std::string c_scaling(const Preprocessor& preprocessor, bool is_poisson, const CText& c);

}  // namespace tandem
