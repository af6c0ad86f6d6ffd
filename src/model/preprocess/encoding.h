#pragma once

#include <string>
#include <vector>

#include "io/table.h"
#include "tandem/model/preprocessor.h"

// Which features are categories and which are times.

namespace tandem {

// The features that are categories without being named so.
enum class FoundCategories {
  declared,   // For an index: those of the type category. Text is more often a name that belongs in no distance.
  text,       // For a model: those that hold names.
  not_plain,  // For a checkpoint of the rules before 3: any without plain numbers, such as booleans and dates.
};

// It is collective. A column that has too many values to be a category is added to `problems`.
Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, FoundCategories found,
                       const Cluster& cluster, Problems& problems);

// The same, but it throws those problems.
Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, FoundCategories found,
                       const Cluster& cluster);

// The features that are no categories.
std::vector<Index> numeric_features(const Encoding& encoding, Index features);

// Throws DataError if a feature holds times where it held plain numbers at the fit, or the reverse.
void require_same_quantities(const Table& features, const Encoding& encoding);

// A tally of each column's first rows, which is enough to tell times from numbers. A line that cannot be read ends them.
std::vector<Tally> tally_first_rows(const Table& features, const Cluster& cluster = {});

}  // namespace tandem
