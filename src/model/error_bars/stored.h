#pragma once

// A model's domain and error bars as tensors. docs/models.md has the layout, which every later release must read.

#include <optional>

#include "model/error_bars/error_bar.h"
#include "model/store/stored.h"

namespace tandem {

void put_domain(TensorFile& file, const Domain& domain);
std::optional<Domain> read_domain(const StoredReader& file, const Preprocessor& preprocessor);

void put_error_bars(TensorFile& file, const std::vector<ErrorBar>& bars);
std::vector<ErrorBar> read_error_bars(const StoredReader& file, const Preprocessor& preprocessor);

}  // namespace tandem
