#pragma once

#include "tandem/optim/minimize.h"

namespace tandem {

// For model/, until it includes optim/run/verdict.h.
void report_verdict(const Summary& summary, std::string_view remedy = {});

}  // namespace tandem
