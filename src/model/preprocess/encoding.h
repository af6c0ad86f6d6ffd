#pragma once

#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/model/scaling.h"

namespace tandem {

// How features that are categories, or missing, become numbers. A category's feature is an input for each of its values,
// of which the row's own is 1.
struct Encoding {
  std::vector<std::vector<std::string>> categories;  // For each feature, or empty if none has any.
  std::vector<double> fills;                         // For each input, its mean. Empty if missing values are refused.
  bool can_fill = true;                              // Whether messages may advise that.

  bool is_plain() const { return categories.empty() && fills.empty(); }
  bool is_category(Index feature) const { return !categories.empty() && !categories[feature].empty(); }
  // Where each of that many features' inputs start, and then their end.
  std::vector<Index> first_inputs(Index features) const;

  Table apply(const Table& features) const;
  // The inputs in float64, with no finite number where a value is missing or a category is unknown.
  Matrix with_gaps(const Table& features) const;
  // Dividing by its deviation would make a rare category huge.
  void leave_categories_undivided(Scaling& scaling) const;
};

// Wholly text columns, and those named, are categories.
Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster);
// Warns of a value in these rows that is none of its feature's categories.
void warn_of_unknown_categories(const Table& features, const Encoding& encoding);

// For a search, only those named.
Encoding named_categories(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster);

// Those that have a value in every cell.
std::vector<Index> complete_rows(const Table& table);
Index count_missing(const Table& table);

}  // namespace tandem
