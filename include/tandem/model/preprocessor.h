#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tandem/io/choose.h"
#include "tandem/model/examples.h"
#include "tandem/model/images.h"
#include "tandem/model/scaling.h"

namespace TANDEM_PUBLIC tandem {

// How features become inputs. A number, a boolean or a time is one input, and a category has one for each value.
struct Encoding {
  std::vector<std::vector<std::string>> categories = {};  // For each feature, or empty if none has any.
  std::vector<double> fills = {};                         // For each input, if training filled gaps.
  std::map<Index, TimeKind> times = {};                   // The features that are instants or durations.
  bool counts_ticks = false;  // As before format version 5, an array's times are counts of their unit, not seconds.

  bool is_category(Index feature) const { return !categories.empty() && !categories[feature].empty(); }
  // The first input of each feature, followed by the count of all inputs.
  std::vector<Index> first_inputs(Index features) const {
    std::vector<Index> first = {0};
    for (Index col = 0; col < features; ++col)
      first.push_back(first.back() + (is_category(col) ? std::ssize(categories[col]) : 1));
    return first;
  }
};

// All that a model or an index has learned about its table, so that it reads any later table in the same way.
struct Preprocessor {
  ColumnKeys features;
  Encoding encoding = {};
  Scaling scaling = {};  // For each input.
  PixelOrder pixel_order = PixelOrder::hwc;
  // Whether a missing value or an unknown category is taken as unknown, rather than refused. It is not stored: a model
  // that is loaded does so if its training did.
  bool fills_gaps = false;

  // An index has no targets.
  Task task = Task::regress;
  ColumnKeys targets = {};
  Scaling target_scaling = {};           // For regression.
  std::vector<std::string> labels = {};  // For classifying one target.
  bool has_text_labels = false;          // The labels are text, even if they look like numbers.

  Index feature_count() const { return std::ssize(features.positions); }
  Index inputs() const {
    return encoding.categories.empty() ? feature_count() : encoding.first_inputs(feature_count()).back();
  }
  // A classifier of several targets gives each of them 0 or 1, from an output of its own.
  bool is_multilabel() const { return task == Task::classify && targets.positions.size() > 1; }
  // Whether each row has one of the `labels`.
  bool has_classes() const { return task == Task::classify && !is_multilabel(); }
  Index outputs() const { return has_classes() ? std::ssize(labels) : std::ssize(targets.positions); }
};

}  // namespace TANDEM_PUBLIC tandem
