#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/io/choose.h"
#include "tandem/model/compute.h"
#include "tandem/model/examples.h"
#include "tandem/model/images.h"
#include "tandem/model/scaling.h"
#include "tandem/model/scores.h"
#include "tandem/neighbors/estimates.h"
#include "tandem/nn/network.h"

namespace tandem {
struct ModelState;
}

namespace TANDEM_PUBLIC tandem {

// How a model predicts: by neural networks, or by the k nearest training rows.
enum class Method { net, knn };

std::string_view to_string(Method method);
Method parse_method(std::string_view name);

// What a knn model holds. It predicts the mean target of a row's k nearest training rows, or the label that wins their
// vote. A tied vote goes to the label that is first in Model::labels().
struct NeighborEstimator {
  NeighborIndex index;  // Of the scaled training rows.
  Matrix targets;       // float64, on the CPU: each training row's targets, or the position of its label.
  Index k = 0;          // With a radius, 0 stands for all rows within it.
  Weights weights = Weights::uniform;
  std::optional<double> radius = {};  // In the unit of the index's distances.
};

struct PredictOptions {
  bool probabilities = false;      // Also give each label's probability. For a regressor this is an OptionError.
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// Each matrix has a row for each row of the data.
struct Predictions {
  // A regressor gives a float64 column for each target, in the target's own units.
  // A classifier gives one int64 column of positions in Model::labels() or, if it is multi-label, an int64 0 or 1 for each target.
  // A row with no neighbour within a knn model's radius gets NaN or -1, and probabilities of 0.
  Matrix values;
  // A float64 column for each label, or for each target of a multi-label classifier. Empty unless PredictOptions asks.
  Matrix probabilities;
};

// A regression's predictions with their error bars. Each matrix is on the CPU, with a row for each row of the data. The
// first four are float64, with a column for each target in its own units.
struct Intervals {
  Matrix values;
  Matrix deviations;  // The standard deviation of each prediction's error.
  Matrix low, high;
  Matrix outside;  // As Model::outside() gives it. It has no column if the model takes images.
};

struct ImportanceOptions {
  Index repeats = 5;  // The shuffles of each feature. Each costs one evaluation of the model.
  std::uint64_t seed = 0;
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

// Permutation importance: how far the accuracy or r2 falls when one feature's values are shuffled among the rows.
struct Importance {
  Index feature = 0;               // The feature's position in Model::features().
  double mean = 0, deviation = 0;  // Of the fall, over the shuffles.
};

// A trained classifier or regressor, with the columns, scaling and labels that let it predict from raw data.
//
//   train({features, targets}).model.save("wine.tandem");
//   const Predictions predicted = Model::load("wine.tandem").predict(read_table("new_wines.csv"));
//
// A Model never changes, and its copies share their memory.
//
// A table of new data may have further columns, in any order: the model finds its features by name. If either the table
// or the training file lacks names, the table must be as wide as that file, or hold just the features in order.
class Model {
 public:
  // Files, whose layout is in docs/models.md. Loading also reads Encog's .eg, and leaves the model on the CPU.
  static Model load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  // Loading and saving with the file's content in memory.
  static Model from_bytes(std::string_view bytes);
  std::string to_bytes() const;

  // Predicts each row of `data`. The results are on the CPU.
  Predictions predict(const Table& data, const PredictOptions& options = {}) const;
  // Predicts each row of a matrix of just the features, in order. For a matrix on a GPU, networks that need no
  // categories, filling or reordered pixels leave the results on the model's device, in the model's dtype.
  Predictions predict(const Matrix& features, const PredictOptions& options = {}) const;
  // Predicts a block of rows at a time, in bounded memory. The sink gets the values, and any probabilities after them.
  void predict(const Table& data, RowSink& sink, const PredictOptions& options = {}) const;

  // Predicts with intervals that hold the share `coverage` of new rows' targets. They are calibrated on rows that the
  // training held out, or a knn model's own. A model without such rows throws OptionError. docs/error-bars.md has the rules.
  Intervals intervals(const Table& data, double coverage = 0.9) const;
  // A column of int64 on the CPU: 1 for each row that lies far from the training rows, and otherwise 0.
  Matrix outside(const Table& data) const;

  // Scores the predictions. Each rank of a cluster gives its own examples, and gets the score of all ranks' examples.
  Score evaluate(const Examples& examples, const ProgressCallback& progress = {}, const Cluster& cluster = {}) const;

  // The standard deviation among an ensemble's networks, weighted by their shares(), in float64 on the CPU: of each target in its own units, or of the predicted label's probability, or of each target's probability if the model is multi-label. A model without several networks throws OptionError.
  Matrix spread(const Table& data) const;
  // The derivatives of the outputs of networks on a table, in the data's own units, in float64 on the CPU. For each row, column
  // `output * features + feature` is the derivative of that output by that feature, or 0 if the feature is a category.
  // The outputs of a classifier that was trained with cross-entropy are its probabilities.
  Matrix derivatives(const Table& data) const;
  // The permutation importance of every feature, the most important first.
  std::vector<Importance> importances(const Examples& examples, const ImportanceOptions& options = {}) const;

  // A copy on the device that the options choose for predicting `rows` rows. The default dtype is the model's own.
  // Given a list of devices, a network takes the first.
  Model to(const ComputeOptions& options, Index rows) const;
  // A copy of a convolutional model that reads images whose values lie in `order`.
  Model with_pixel_order(PixelOrder order) const;

  // A copy that takes a missing value or an unknown category as unknown, with Missing::fill, or else refuses it. An
  // unknown value is the training rows' mean or median. Saving the copy does not keep this choice.
  Model with_missing(Missing missing) const;

  // Whether gaps are taken as unknown. By default they are if the training filled them.
  bool fills_missing() const;
  Task task() const;
  // Whether this is a classifier of several targets, each of which is 0 or 1. It has no labels().
  bool is_multilabel() const;
  const ColumnKeys& features() const;
  const ColumnKeys& targets() const;
  // A classifier's labels: numbers in rising order, or text in the order of its bytes. A regressor has none.
  const std::vector<std::string>& labels() const;
  // For each row of a table of one column, the position of its label in labels(), or -1 if the label is unknown.
  std::vector<Index> label_positions(const Table& column) const;
  // The values of a feature that is a category, each of which is a one-hot input. A numeric feature has none.
  std::vector<std::string> categories(Index feature) const;
  // The scaling of each input. An image's inputs are in the order hwc, whatever pixel_order() is.
  const Scaling& scaling() const;
  PixelOrder pixel_order() const;

  Method method() const;
  // The one network, or an ensemble's several, whose layers may differ. A knn model throws OptionError.
  const std::vector<Network>& members() const;
  // Each member's weight in the mean of their outputs. They sum to 1. A knn model has none.
  std::vector<double> shares() const;
  // The index and targets of a knn model. A model with networks throws OptionError.
  const NeighborEstimator& neighbors() const;
  // Whether the training's options asked for an ensemble, so that predictions are best shown with their spread().
  bool reports_spread() const;
  // What the default training measured on rows that it held out. Other trainings leave none.
  const std::optional<HeldOutScore>& held_out() const;
  const Device& device() const;  // For a knn model under "auto", where it last searched.
  Dtype dtype() const;

  explicit Model(ModelState state);  // For the library's own use.

 private:
  friend const ModelState& state_of(const Model& handle) { return *handle.state_; }

  std::shared_ptr<const ModelState> state_;
};

}  // namespace TANDEM_PUBLIC tandem
