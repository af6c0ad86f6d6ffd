#pragma once

#include <optional>
#include <string>

#include "output/result_rows.h"
#include "tandem/report/internal/page.h"

namespace tandem::cli {

// Adds the histogram of a `quantity` that each row has, and a table of the most unusual rows with their kept columns and
// features.
void add_distribution_section(Page& page, const std::string& title, const std::string& quantity,
                              const Spread& distribution, const ResultRows& rows, const std::optional<Table>& features);

}  // namespace tandem::cli
