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
#include "tandem/neighbors/estimates.h"
#include "tandem/nn/network.h"

namespace TANDEM_PUBLIC tandem {

enum class Method { net, knn };

std::string_view to_string(Method method);
Method parse_method(std::string_view name);

// Answers by the k nearest of the training rows. A tied vote goes to the first label.
struct NeighborEstimator {
  NeighborIndex index;
  Matrix targets;  // float64, on the CPU: each row's numbers, or the position of its label.
  Index k = 0;
  Weights weights = Weights::uniform;
};

struct PredictOptions {
  bool probabilities = false;  // For a classifier.
  // Cancelling throws Interrupted.
  ProgressCallback progress = {};
};

// On the CPU, with a row for each row of data.
struct Predictions {
  // float64, in the targets' own units; or, from a classifier, one int64 column of positions in labels().
  Matrix values;
  Matrix probabilities;  // float64, a column for each label. Empty unless asked for.
};

struct Score {
  Index rows = 0;
  // For a classifier. Rows with a label that the model has never seen count as wrong.
  std::optional<double> accuracy = {};
  Index unknown_labels = 0;
  // For regression. With several targets, r2 is their mean and rmse is over all of their values.
  std::optional<double> r2 = {};
  std::optional<double> rmse = {};
};

struct ImportanceOptions {
  Index repeats = 5;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

// How far the accuracy or r2 falls when a feature's values are shuffled among the rows.
struct Importance {
  Index feature = 0;  // Its position in Model::features().
  double mean = 0, deviation = 0;
};

struct ModelState;

// A trained network, or an index of training rows, with all that it takes to use it on a file:
// columns, scaling and labels.
// It never changes, and copies share it. Its columns are found in new data by match_columns().
class Model {
 public:
  // On the CPU. It also reads Encog's .eg.
  static Model load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  // The same, for the file's content in memory.
  static Model from_bytes(std::string_view bytes);
  std::string to_bytes() const;

  Task task() const;
  const ColumnKeys& features() const;
  const ColumnKeys& targets() const;
  // Numbers in rising order, or text in the order of its bytes. Empty for regression.
  const std::vector<std::string>& labels() const;
  // The position in labels() of each label in a table of one column, or -1.
  std::vector<Index> label_positions(const Table& column) const;
  // A feature's values, if it is a category. The networks then have an input for each in its place.
  std::vector<std::string> categories(Index feature) const;
  const Scaling& scaling() const;  // For each input; those of images are in the order hwc.
  PixelOrder pixel_order() const;
  Method method() const;
  // Each throws OptionError for a model of the other method.
  const std::vector<Network>& members() const;  // One, or an ensemble.
  const NeighborEstimator& neighbors() const;
  const Device& device() const;
  Dtype dtype() const;

  // A copy on the device that the options choose for predicting that many rows. The default dtype is its own.
  // A network takes the first of a list of devices.
  Model to(const ComputeOptions& options, Index rows) const;

  // A copy that takes images whose values lie in another order.
  Model with_pixel_order(PixelOrder order) const;

  Predictions predict(const Table& data, const PredictOptions& options = {}) const;
  // For just the model's features, in order. A network keeps rows on a GPU there: the results are on the
  // model's device, in its dtype.
  Predictions predict(const Matrix& features, const PredictOptions& options = {}) const;
  // Streams the result. The sink's parts are the values, then the probabilities if they were asked for.
  void predict(const Table& data, RowSink& sink, const PredictOptions& options = {}) const;
  // Each rank of the cluster gives its own examples, and gets the score of all.
  Score evaluate(const Examples& examples, const ProgressCallback& progress = {}, const Cluster& cluster = {}) const;

  // These two are float64, on the CPU, with a row for each row of data.
  // The members' standard deviation: for each target in its own units, or for the predicted label's probability.
  Matrix spread(const Table& data) const;
  // For each output in turn, its derivative by each feature, in the data's own units; 0 by a category. A classifier's
  // outputs are its probabilities if it was trained with cross-entropy. The networks must be dense.
  Matrix derivatives(const Table& data) const;
  // The most important feature comes first.
  std::vector<Importance> importances(const Examples& examples, const ImportanceOptions& options = {}) const;
  // Whether training was asked for an ensemble, whose predictions on the command line come with their spread.
  bool reports_spread() const;

  explicit Model(ModelState state);

 private:
  friend const ModelState& state_of(const Model& handle) { return *handle.state_; }

  std::shared_ptr<const ModelState> state_;
};

}  // namespace TANDEM_PUBLIC tandem
