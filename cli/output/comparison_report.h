#pragma once

#include "output/report.h"
#include "tandem/report/compare.h"

namespace tandem::cli {

// A comparison as a report that ends with a verdict.
Report report_of(const TrainingComparison& comparison);
// `first` and `second` name the two runs, as in "cpu float32". `query_number` and `row_number` give a query's and a
// reference row's numbers in their files.
Report report_of(const NeighborComparison& comparison, const std::string& first, const std::string& second,
                 const std::function<Index(Index)>& query_number, const std::function<Index(Index)>& row_number);

}  // namespace tandem::cli
