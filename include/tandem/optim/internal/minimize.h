#pragma once

#include "tandem/optim/minimize.h"

namespace tandem {

// Throws DivergenceError for a run that diverged, and warns of any other that is not sound. The message is the
// complaint and then the remedy, by default in the terms of minimize().
void report_verdict(const Summary& summary, std::string_view remedy = {});

}  // namespace tandem
