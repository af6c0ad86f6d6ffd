#pragma once

#include <vector>

#include "io/table.h"
#include "tandem/model/preprocessor.h"
#include "tandem/nn/inputs.h"

// Features as the columns of numbers that a network or an index takes.

namespace tandem {

// How a category of many values is held. One of a few always has a column for each value.
enum class CategoryForm {
  one_hot,
  code,        // For a network: one column, as CodedInputs has it.
  code_twice,  // For an index: two columns of codes differ by as much as one-hot columns would.
};

// Which columns stand for each feature. A code of -1 is an unknown category.
class InputLayout {
 public:
  InputLayout(const Encoding& encoding, Index features, CategoryForm form);

  struct Place {
    Index column, columns;  // In this layout.
    Index input, inputs;    // Among the one-hot inputs.
    bool is_category, is_coded;
  };
  // Empty if every feature is a number, and so its own column.
  const std::vector<Place>& places() const { return places_; }
  Index cols() const { return cols_; }
  std::vector<Index> code_columns() const;

  // The scaling of this layout's columns, from that of the inputs. Codes are left as they are.
  Scaling scaling_of_columns(const Scaling& of_inputs) const;
  // The reverse, for a scaling that was fitted to `encoded` rows with these weights. It is collective. A category's
  // inputs are centred but not divided, since dividing by its deviation would make a rare category's input huge.
  // Scale::robust does not centre those of a code, so that a network can look them up.
  Scaling scaling_of_inputs(const Scaling& of_columns, const Table& encoded, const std::vector<double>& weights,
                            const Cluster& cluster) const;

 private:
  std::vector<Place> places_;
  Index cols_;
};

// The total weight of each code in a column of codes, over this rank's rows. `weights` is empty, or has one for each row.
std::vector<double> weights_by_code(const Table& codes, Index categories, const std::vector<double>& weights);

// What to do about a missing value or an unknown category.
struct GapPolicy {
  std::vector<double> fills = {};  // For each input, or empty to refuse gaps.
  bool fills_numbers = true;       // If false, only categories have fills.
  std::string_view missing_remedy = {}, unknown_remedy = {};
  bool warns_of_unknown = false;    // Whether to say which categories are filled as unknown.
  bool advises_categories = false;  // Whether a column of text could still be made a category.
};

// Adds all that keeps the features from being encoded.
void find_feature_problems(const Table& features, const Encoding& encoding, const GapPolicy& gaps, Problems& problems);

// The features in the layout's columns, unscaled. A category stays a code until rows are read. Throws the features'
// problems, except that a table of numbers without fills is returned as it is, to be checked as it is read.
Table encode(const Table& features, const Encoding& encoding, const GapPolicy& gaps, CategoryForm form);

// Runs `work`. If it fails for the data, diagnose(problems) gathers all of a table's problems, to throw in its place.
template <class Work, class Diagnose>
auto reporting_all_problems(const std::string& source, const Work& work, const Diagnose& diagnose) {
  try {
    return work();
  } catch (const DataError&) {
    Problems problems;
    diagnose(problems);
    problems.throw_if_any(source);
    throw;
  }
}

}  // namespace tandem
