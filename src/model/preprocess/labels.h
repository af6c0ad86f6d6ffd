#pragma once

#include <string>
#include <vector>

#include "io/table.h"
#include "io/table/distinct.h"

// The one coding of labels and categories. A label is text, and its code is its position in a model's list of labels.

namespace tandem {

// Whether `text` is "0", or digits without a leading zero after a minus sign or none.
bool is_plain_integer(std::string_view text);

// The label for a cell's text. Equal numbers are one label: 3, 3.0 and +3 are all "3". Other text is in Unicode's NFC.
std::string label_for(const std::string& text);

// The distinct labels in a table of one column: numbers in rising order, then text in the order of its bytes. A missing
// label is a DataError. It warns of labels that differ only in their case or their spaces.
std::vector<std::string> find_labels(const Table& column, const Cluster& cluster = {});

// find_labels() for a feature, whose missing values are passed over and whose outer spaces do not count.
std::vector<std::string> find_categories(const Table& column, const Cluster& cluster);

constexpr Index unknown_label = -1;

// A column matched with a list of labels. A label with a cell's exact spelling wins over one with the same meaning, and
// over the cell's being a mark such as NA.
struct LabelMatch {
  LabelMatch(const Table& column, const std::vector<std::string>& labels);

  // Each row's code, or unknown_label.
  std::vector<std::int32_t> codes;
  // The values that have no label, by their first rows.
  std::vector<DistinctValue> missing, unknown;
};

// Adds a problem for the `missing` values of a column, if it has any. `noun` is "label" or "value".
void add_missing(const Table& column, const std::vector<DistinctValue>& missing, std::string_view noun,
                 std::string_view remedy, Problems& problems);

// Each row's code, or unknown_label. A missing label is a DataError.
std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels);

// The targets of a multi-label classifier, in float64. Anything but 0 and 1, or a boolean, is a DataError.
Matrix read_indicators(const Table& targets);

}  // namespace tandem
