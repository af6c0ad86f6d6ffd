#include "tandem/model/model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/names.h"
#include "core/parallel.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/estimators.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/features.h"
#include "model/preprocess/labels.h"
#include "model/preprocess/pixels.h"
#include "model/state.h"
#include "nn/layers/description.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/compute.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {
namespace {

constexpr Names<Method, 2> method_names{"method", {"net", "knn"}};

// Neighbours can name the class without a share of the vote for each.
bool picks_class(const ModelState& model, bool with_probabilities) {
  return std::holds_alternative<NeighborEstimator>(model.estimator) && model.preprocessor.task == Task::classify &&
         !with_probabilities;
}

// `data` has just the model's features.
Predictions predict_block(const ModelState& model, const Table& data, bool with_probabilities,
                          const ProgressCallback& progress) {
  if (picks_class(model, with_probabilities) && data.rows() > 0)
    return {neighbor_outputs(model, data, true, progress), {}};
  const Preprocessor& preprocessor = model.preprocessor;
  const Index width = preprocessor.outputs();
  const Matrix outputs = data.rows() == 0 ? Matrix(0, width, Dtype::float64)
                         : std::holds_alternative<Ensemble>(model.estimator)
                             ? outputs_of(model, data)
                             : neighbor_outputs(model, data, false, progress);
  const bool classifies = preprocessor.task == Task::classify;
  const Matrix classes(classifies ? data.rows() : 0, 1, Dtype::int64);

  parallel_blocks(data.rows(), rows_per_task(width), [&](Index begin, Index end) {
    const std::span<double> all = outputs.values<double>();
    const std::span<Index> winners = classes.values<Index>();
    for (Index row = begin; row < end; ++row) {
      const std::span<double> values = all.subspan(row * width, width);
      for (Index col = 0; col < width && !classifies; ++col) {
        values[col] =
            values[col] * preprocessor.target_scaling.divisors[col] + preprocessor.target_scaling.offsets[col];
      }
      if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
        fail<DataError>("{}: the values of row {} are so large that the prediction overflows", data.source(),
                        data.file_row(row));
      }
      if (classifies) winners[row] = std::ranges::max_element(values) - values.begin();
      if (with_probabilities) to_probabilities(values, model.loss);
    }
  });
  return {classifies ? classes : outputs, with_probabilities ? outputs : Matrix()};
}

// Calls take(first_row, predictions) for each block of rows. `features` are just the model's.
template <class Take>
void predict_blocks(const ModelState& model, const Table& features, const PredictOptions& options, const Take& take) {
  const ProfilePhase phase("predict");
  require_enough_digits(model.preprocessor, features.dtype());
  if (options.probabilities && model.preprocessor.task != Task::classify) {
    fail<OptionError>("only a classifier gives probabilities, and this model is for regression");
  }
  const Index width = std::max(model.preprocessor.inputs(),
                               picks_class(model, options.probabilities) ? 1 : model.preprocessor.outputs());
  for_each_block(features.rows(), width, "predicting", options.progress, [&](Index begin, Index end) {
    // A search can take long over one block.
    const ProgressCallback within_block = [&](const Progress& now) {
      return options.progress({"predicting", begin + now.done, features.rows()});
    };
    take(begin, predict_block(model, features.slice(begin, end), options.probabilities,
                              options.progress ? within_block : nullptr));
  });
}

Predictions predict_all(const ModelState& model, const Table& features, const PredictOptions& options) {
  const Index rows = features.rows();
  const Index outputs = model.preprocessor.outputs();
  Predictions all{
      model.preprocessor.task == Task::classify ? Matrix(rows, 1, Dtype::int64) : Matrix(rows, outputs, Dtype::float64),
      options.probabilities ? Matrix(rows, outputs, Dtype::float64) : Matrix()};
  predict_blocks(model, features, options, [&](Index row, const Predictions& block) {
    all.values.copy_from(block.values, {.at = row});
    if (options.probabilities) all.probabilities.copy_from(block.probabilities, {.at = row});
  });
  return all;
}

Score score_classifier(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
                       const Cluster& cluster) {
  const std::vector<Index> truth = encode_labels(examples.targets, model.preprocessor.labels);
  Index correct = 0;
  predict_blocks(model, examples.features, {.progress = progress}, [&](Index row, const Predictions& block) {
    for (const Index predicted : block.values.values<Index>()) correct += predicted == truth[row++] ? 1 : 0;
  });
  const Index rows = cluster.sum(std::ssize(truth));
  return {.rows = rows,
          .accuracy = static_cast<double>(cluster.sum(correct)) / static_cast<double>(rows),
          .unknown_labels = cluster.sum(std::ranges::count(truth, unknown_label))};
}

Score score_regressor(const ModelState& model, const Examples& examples, const ProgressCallback& progress,
                      const Cluster& cluster) {
  const Table& targets = examples.targets;
  const std::vector<double> means = fit_weighted_scaling(targets, {}, Scale::standard, {}, cluster).offsets;
  std::vector<double> errors(means.size());
  std::vector<double> spreads(means.size());
  predict_blocks(model, examples.features, {.progress = progress}, [&](Index row, const Predictions& block) {
    const std::vector<double> truth = targets.read(row, row + block.values.rows()).to_vector<double>();
    const std::span<const double> predicted = block.values.values<double>();
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const std::size_t col = i % means.size();
      errors[col] += (predicted[i] - truth[i]) * (predicted[i] - truth[i]);
      spreads[col] += (means[col] - truth[i]) * (means[col] - truth[i]);
    }
  });

  errors = sum_values(cluster, errors);
  spreads = sum_values(cluster, spreads);
  const Index rows = cluster.sum(targets.rows());
  double r2 = 0;
  for (std::size_t col = 0; col < means.size(); ++col) {
    // As in scikit-learn, a constant target scores 1 if it is met exactly, and 0 otherwise.
    r2 += spreads[col] > 0 ? 1 - errors[col] / spreads[col] : static_cast<double>(errors[col] == 0);
  }
  const double error = std::accumulate(errors.begin(), errors.end(), 0.0);
  return {.rows = rows,
          .r2 = r2 / static_cast<double>(targets.cols()),
          .rmse = std::sqrt(error / static_cast<double>(rows * targets.cols()))};
}

}  // namespace

std::string_view to_string(Method method) { return method_names[method]; }
Method parse_method(std::string_view name) { return method_names.parse(name); }

// Outputs that were trained with squared error already estimate probabilities, but may stray from [0, 1].
void to_probabilities(std::span<double> outputs, Loss loss) {
  const double greatest = std::ranges::max(outputs);
  for (double& output : outputs) {
    const bool is_logit = loss == Loss::cross_entropy || greatest <= 0;
    output = is_logit ? std::exp(output - greatest) : std::max(output, 0.0);
  }
  const double sum = std::accumulate(outputs.begin(), outputs.end(), 0.0);
  for (double& output : outputs) output /= sum;
}

Table ModelState::arranged(const Table& features) const {
  if (network().image_layers().empty()) return preprocessor.encoding.apply(features);
  return in_network_order(features, network().input_shape(), preprocessor.pixel_order);
}

Model::Model(ModelState state) : state_(std::make_shared<const ModelState>(std::move(state))) {}

Task Model::task() const { return state_->preprocessor.task; }
const ColumnKeys& Model::features() const { return state_->preprocessor.features; }
const ColumnKeys& Model::targets() const { return state_->preprocessor.targets; }
const std::vector<std::string>& Model::labels() const { return state_->preprocessor.labels; }
std::vector<Index> Model::label_positions(const Table& column) const { return encode_labels(column, labels()); }
const Scaling& Model::scaling() const { return state_->preprocessor.scaling; }
PixelOrder Model::pixel_order() const { return state_->preprocessor.pixel_order; }
Method Model::method() const { return std::holds_alternative<Ensemble>(state_->estimator) ? Method::net : Method::knn; }
const Device& Model::device() const {
  return method() == Method::net ? state_->network().device() : neighbors().index.device();
}
Dtype Model::dtype() const { return method() == Method::net ? state_->network().dtype() : neighbors().index.dtype(); }

bool Model::reports_spread() const { return state_->reports_spread; }

std::vector<std::string> Model::categories(Index feature) const {
  const Preprocessor& preprocessor = state_->preprocessor;
  if (feature < 0 || feature >= preprocessor.feature_count()) fail<ShapeError>("the model has no feature {}", feature);
  return preprocessor.encoding.is_category(feature) ? preprocessor.encoding.categories[feature]
                                                    : std::vector<std::string>();
}

const std::vector<Network>& Model::members() const {
  if (method() != Method::net) fail<OptionError>("this model answers by its neighbours, and has no network");
  return state_->ensemble().members();
}

const NeighborEstimator& Model::neighbors() const {
  if (method() != Method::knn) fail<OptionError>("this model is a network, and has no neighbours");
  return std::get<NeighborEstimator>(state_->estimator);
}

Model Model::to(const ComputeOptions& options, Index rows) const {
  if (method() == Method::knn) {
    NeighborEstimator placed = neighbors();
    placed.index = place_index(placed.index, options, rows, placed.k);
    return Model({state_->preprocessor, state_->loss, placed});
  }
  const Network& first = state_->network();
  const Dtype dtype = options.dtype.value_or(first.dtype());
  const double passes = static_cast<double>(rows * std::ssize(members()));
  const Device device =
      open_device(options, dtype, 2 * passes * Layers{first.image_layers(), first.layers()}.multiply_adds())
          .members()
          .front();
  std::vector<Network> placed = members();
  for (Network& member : placed) member = member.to(device, dtype);
  return Model({state_->preprocessor, state_->loss, Ensemble(std::move(placed)), state_->reports_spread});
}

Model Model::with_pixel_order(PixelOrder order) const {
  if (order == pixel_order()) return *this;
  if (method() != Method::net || state_->network().image_layers().empty()) {
    fail<OptionError>("this model has no convolution, and takes its features in the order that it was trained with");
  }
  ModelState other = *state_;
  other.preprocessor.pixel_order = order;
  return Model(std::move(other));
}

Predictions Model::predict(const Table& data, const PredictOptions& options) const {
  return predict_all(*state_, match_columns(data, features()), options);
}

Predictions Model::predict(const Matrix& features, const PredictOptions& options) const {
  const Preprocessor& preprocessor = state_->preprocessor;
  if (features.device().is_cpu() || method() == Method::knn || pixel_order() != PixelOrder::hwc ||
      !preprocessor.encoding.is_plain()) {
    // They are in the model's order, which need not be its file's.
    return features.cols() == preprocessor.feature_count() ? predict_all(*state_, Table(features), options)
                                                           : predict(Table(features), options);
  }
  if (features.cols() != preprocessor.inputs()) {
    fail<ShapeError>("the matrix has {} but the model takes {}", counted(features.cols(), "column"),
                     preprocessor.inputs());
  }
  require_enough_digits(preprocessor, features.dtype());
  Matrix outputs =
      state_->ensemble()(Features(features).placed(preprocessor.scaling, state_->network(), options.progress));
  if (task() == Task::regress) {
    // Float32 cannot hold a target that varies little beside its size.
    if (needs_float64(preprocessor.target_scaling))
      outputs = (outputs.device().info().float64 ? outputs : outputs.to(Device())).to(Dtype::float64);
    scale_columns(outputs, row_like(outputs, preprocessor.target_scaling.divisors));
    add_row(outputs, row_like(outputs, preprocessor.target_scaling.offsets));
  }
  if (!is_finite(outputs)) fail<DataError>("the values are so large that a prediction overflows");
  if (!options.probabilities) return {task() == Task::regress ? outputs : row_argmax(outputs).columns, {}};
  if (task() == Task::classify && state_->loss == Loss::cross_entropy) return {softmax(outputs, outputs), outputs};

  // The rule for outputs that were trained by squared error is the host's.
  const Predictions on_host = predict_all(*state_, Table(features), options);
  return {on_host.values.to(outputs.device()), on_host.probabilities.to(outputs.dtype()).to(outputs.device())};
}

void Model::predict(const Table& data, RowSink& sink, const PredictOptions& options) const {
  predict_blocks(*state_, match_columns(data, features()), options, [&](Index row, const Predictions& block) {
    const std::array parts = {block.values, block.probabilities};
    sink.write(row, std::span(parts).first(options.probabilities ? 2 : 1));
  });
}

Score Model::evaluate(const Examples& examples, const ProgressCallback& progress, const Cluster& cluster) const {
  const ProfilePhase phase("evaluate");
  return together(cluster, [&] {
    const Examples matched = state_->preprocessor.match(examples, cluster);
    return (task() == Task::classify ? score_classifier : score_regressor)(*state_, matched, progress, cluster);
  });
}

}  // namespace tandem
