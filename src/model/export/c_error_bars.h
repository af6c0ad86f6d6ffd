#pragma once

#include "model/export/c_text.h"
#include "model/model.h"

namespace tandem {

// The C functions STEM_out_of_range and STEM_outside if the model has a domain, and STEM_interval if it has error bars.
// They follow src/model/error_bars step by step, and call STEM_run and the functions of c_scaling().
std::string c_error_bars(const ModelState& model, const CText& c);

}  // namespace tandem
