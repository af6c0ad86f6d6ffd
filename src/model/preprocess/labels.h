#pragma once

#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

// A label is text, but equal numbers are one label: 3, 3.0 and +3 are all "3".

namespace tandem {

// The distinct labels in a table of one column: numbers in rising order, then text in the order of its bytes.
std::vector<std::string> find_labels(const Table& column, const Cluster& cluster = {});

constexpr Index unknown_label = -1;

// For each row, the position of its label in `labels`, or unknown_label. A label that is spelled alike comes first.
std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels);

}  // namespace tandem
