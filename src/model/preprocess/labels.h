#pragma once

#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"
#include "tandem/model/internal/labels.h"

// The one coding of labels and categories. A label is text, and its code is its position in a model's list of labels.

namespace tandem {

// The label for a cell's text. Equal numbers are one label: 3, 3.0 and +3 are all "3".
std::string label_for(const std::string& text);

// The distinct labels in a table of one column: numbers in rising order, then text in the order of its bytes.
std::vector<std::string> find_labels(const Table& column, const Cluster& cluster = {});

constexpr Index unknown_label = -1;

// Each row's code, or unknown_label. A label with the cell's exact spelling wins over one that is an equal number.
std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels);

// Labels are integers, of any length, or Python's booleans if they all are spelled so and `are_text` does not forbid it.
LabelType label_type(const std::vector<std::string>& labels, bool are_text);

}  // namespace tandem
