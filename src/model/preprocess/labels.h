#pragma once

#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

// The one coding of labels and categories. A label is text, and its code is its position in a model's list of labels.

namespace tandem {

// Whether `text` is "0", or digits without a leading zero after a minus sign or none.
bool is_plain_integer(std::string_view text);

// The label for a cell's text. Equal numbers are one label: 3, 3.0 and +3 are all "3".
std::string label_for(const std::string& text);

// The distinct labels in a table of one column: numbers in rising order, then text in the order of its bytes.
std::vector<std::string> find_labels(const Table& column, const Cluster& cluster = {});

constexpr Index unknown_label = -1;

// Each row's code, or unknown_label. A label with the cell's exact spelling wins over one that is an equal number.
std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels);

}  // namespace tandem
