#pragma once

#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/model/scaling.h"

namespace tandem {

// How categorical features and missing values become numbers. A categorical feature is one-hot: it has an input for
// each of its categories.
struct Encoding {
  std::vector<std::vector<std::string>> categories;  // For each feature, or empty if none has any.
  std::vector<double> fills;                         // For each input, its mean. Empty if missing values are refused.
  bool can_fill = true;                              // Whether an error may advise filling, which knn lacks.

  bool is_plain() const { return categories.empty() && fills.empty(); }
  bool is_category(Index feature) const { return !categories.empty() && !categories[feature].empty(); }
  // The first input of each feature, followed by the count of all inputs.
  std::vector<Index> first_inputs(Index features) const;

  // The inputs. Without fills, a missing value or an unknown category is a DataError.
  Table apply(const Table& features) const;
  // The inputs in float64, with no finite number where a value is missing or a category is unknown.
  Matrix with_gaps(const Table& features) const;
  // Sets the divisors of one-hot inputs to 1. Dividing by its deviation would make a rare category's input huge.
  void leave_categories_undivided(Scaling& scaling) const;
};

// The encoding for a network: the named columns are categorical, and so are those wholly of text.
Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster);
// The encoding for a search: only the named columns are categorical.
Encoding named_categories(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster);
// Warns of a value in these rows that is none of its feature's categories.
void warn_of_unknown_categories(const Table& features, const Encoding& encoding);

// The rows that have a value in every cell.
Index count_missing(const Table& table);

}  // namespace tandem
