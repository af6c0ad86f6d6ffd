#pragma once

#include <optional>

#include "model/train/surrogate/samples.h"

namespace tandem {

// A tanh network for one target, by Levenberg-Marquardt. It grows until its held-out error stops falling, its work is
// spent, or it has no hope against `rival`. It gives nothing unless it is clearly better than that.
std::optional<Fit> fit_tanh_network(const Split& given, const Fit& rival, const FitContext& context);

}  // namespace tandem
