#include "model/model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/names.h"
#include "model/preprocess/labels.h"
#include "model/preprocess/logarithm.h"
#include "nn/layers.h"
#include "nn/network.h"
#include "nn/pack/networks.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/compute.h"
#include "tandem/model/internal/images.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/model/internal/scaling.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

constexpr Names<Method, 2> method_names{"method", {"net", "knn"}};

}  // namespace

std::string_view to_string(Method method) { return method_names[method]; }
Method parse_method(std::string_view name) { return method_names.parse(name); }

std::string_view cause_and_remedy(Uncalibrated reason) {
  switch (reason) {
    case Uncalibrated::earlier_release: return "it comes from an earlier release or from Encog; train it again";
    case Uncalibrated::no_held_rows:
      return "its training held out too few rows, or none; leave the solver to auto and give it 10 rows or more, or "
             "hold out rows (--validation, early_stopping)";
    case Uncalibrated::trained_further:
      return "it was trained further, and may have seen any row before; train it afresh on all the rows";
    case Uncalibrated::weights_set: break;
  }
  return "its weights were set after its training; train it again";
}

CodedInputs ModelState::network_inputs(const Table& features) const {
  const Encoding& encoding = preprocessor.encoding;
  const Table columns = network().takes_images()
                            ? in_network_order(features, network().input_shape(), preprocessor.pixel_order)
                            : encode(features, encoding, gaps_of(preprocessor), CategoryForm::code);
  const Scaling scaling =
      InputLayout(encoding, features.cols(), CategoryForm::code).scaling_of_columns(preprocessor.scaling);
  return coded_inputs(read_all(*scaled(columns, scaling, network().dtype())), preprocessor);
}

std::vector<double> ModelState::shares_or_equal() const {
  return shares.empty() ? std::vector(ensemble().size(), 1 / static_cast<double>(ensemble().size())) : shares;
}

Matrix ModelState::mean_outputs(const CodedInputs& inputs) const {
  const Network& first = network();
  if (ensemble().size() == 1) return inputs.values.cols() == first.inputs() ? first(inputs.values) : first(inputs);
  const std::vector<double> weights = shares_or_equal();
  Matrix all = inputs.values.create(inputs.values.rows(), first.outputs());
  Matrix sum;
  run_networks(ensemble(), inputs, [&](std::size_t member, Index first_row, const Matrix& outputs) {
    if (member == 0) sum = outputs;
    add(sum, outputs, sum, member == 0 ? 0 : 1, weights[member]);
    if (member + 1 == weights.size()) all.copy_from(std::exchange(sum, {}), {.at = first_row});
  });
  return all;
}

std::vector<Matrix> ModelState::mean_derivatives(const Matrix& inputs) const {
  const std::vector<double> weights = shares_or_equal();
  std::vector<Matrix> slopes(preprocessor.outputs());
  for (Matrix& sum : slopes) {
    sum = Matrix(inputs.rows(), inputs.cols(), Dtype::float64);
    fill(sum, 0);
  }
  for (std::size_t member = 0; member < weights.size(); ++member) {
    const std::vector<Matrix> own = ensemble()[member].derivatives(inputs);
    for (std::size_t i = 0; i < own.size(); ++i)
      add(slopes[i], own[i].to(Dtype::float64), slopes[i], 1, weights[member]);
  }
  return slopes;
}

Ensemble copy_on_host(const Ensemble& networks) {
  Ensemble copies;
  for (const Network& network : networks) copies.push_back(network.to(Device(), network.dtype()));
  return copies;
}

ModelState sum_of_terms(const Preprocessor& preprocessor, const std::vector<Network>& terms) {
  Ensemble members;
  std::vector<double> shares;
  // Powers of two scale the weights without rounding: a half, a quarter and so on, with the last one twice.
  for (const Network& term : terms) {
    const int halvings = static_cast<int>(std::min(members.size() + 1, terms.size() - 1));
    members.push_back(with_outputs_times(term, std::ldexp(1.0, halvings)));
    shares.push_back(std::ldexp(1.0, -halvings));
  }
  return {.preprocessor = preprocessor, .estimator = members, .shares = shares, .terms = std::ssize(terms)};
}

Index count_unanswered(const Predictions& predictions) {
  const Matrix& values = predictions.values;
  if (values.dtype() == Dtype::int64) return std::ranges::count(values.values<Index>(), -1);
  return std::ranges::count_if(values.values<double>(), [](double value) { return std::isnan(value); }) / values.cols();
}

// Outputs that were trained with squared error already estimate probabilities, but may stray from [0, 1].
void to_probabilities(std::span<double> outputs, Loss loss) {
  if (loss == Loss::binary_cross_entropy) {
    for (double& output : outputs) output = 1 / (1 + std::exp(-output));
    return;
  }
  const double greatest = std::ranges::max(outputs);
  const bool are_logits = loss == Loss::cross_entropy || greatest <= 0;
  for (double& output : outputs) output = are_logits ? std::exp(output - greatest) : std::max(output, 0.0);
  const double sum = std::accumulate(outputs.begin(), outputs.end(), 0.0);
  for (double& output : outputs) output /= sum;
}

// Some training row lies within a divisor of the offset. If no float32 does, the training rows were finer than float32.
void require_enough_digits(const Scaling& scaling, Dtype given) {
  if (given != Dtype::float32 || !divides_by_spread(scaling)) return;
  for (Index i = 0; i < std::ssize(scaling.offsets); ++i) {
    const double mean = unscaled_feature(0, scaling, i);
    const double spread = scaling.divisors[i] / floored_log_slope(mean, log_floor(scaling, i));
    if (std::abs(static_cast<float>(mean) - mean) <= 2 * spread) continue;
    fail<DataError>(
        "input {} of the model varied by {:.2g} around {:g} in training, which float32 cannot show; give float64", i,
        spread, mean);
  }
}

Model::Model(ModelState state) : state_(std::make_shared<const ModelState>(std::move(state))) {}

Task Model::task() const { return state_->preprocessor.task; }
bool Model::is_multilabel() const { return state_->preprocessor.is_multilabel(); }
const ColumnKeys& Model::features() const { return state_->preprocessor.features; }
const ColumnKeys& Model::targets() const { return state_->preprocessor.targets; }
const std::vector<std::string>& Model::labels() const { return state_->preprocessor.labels; }
std::vector<Index> Model::label_positions(const Table& column) const { return encode_labels(column, labels()); }
const Scaling& Model::scaling() const { return state_->preprocessor.scaling; }
PixelOrder Model::pixel_order() const { return state_->preprocessor.pixel_order; }
Method Model::method() const { return std::holds_alternative<Ensemble>(state_->estimator) ? Method::net : Method::knn; }
const Device& Model::device() const {
  return method() == Method::net ? state_->network().device() : last_device(neighbors().index);
}
Dtype Model::dtype() const { return method() == Method::net ? state_->network().dtype() : neighbors().index.dtype(); }
bool Model::reports_spread() const { return state_->reports_spread; }
const std::optional<HeldOutScore>& Model::held_out() const { return state_->held_out; }

std::vector<std::string> Model::categories(Index feature) const {
  const Preprocessor& preprocessor = state_->preprocessor;
  if (feature < 0 || feature >= preprocessor.feature_count()) fail<ShapeError>("the model has no feature {}", feature);
  return preprocessor.encoding.is_category(feature) ? preprocessor.encoding.categories[feature]
                                                    : std::vector<std::string>();
}

const std::vector<Network>& Model::members() const {
  if (method() != Method::net) fail<OptionError>("this model answers by its neighbours, and has no network");
  return state_->ensemble();
}

std::vector<double> Model::shares() const {
  return method() == Method::net ? state_->shares_or_equal() : std::vector<double>();
}

const NeighborEstimator& Model::neighbors() const {
  if (method() != Method::knn) fail<OptionError>("this model is a network, and has no neighbours");
  return std::get<NeighborEstimator>(state_->estimator);
}

Model Model::to(const ComputeOptions& options, Index rows) const {
  ModelState placed = *state_;
  if (auto* knn = std::get_if<NeighborEstimator>(&placed.estimator)) {
    knn->index = place_index(knn->index, options, rows, std::max<Index>(1, knn->k));
    return Model(std::move(placed));
  }
  auto& networks = std::get<Ensemble>(placed.estimator);
  const bool is_surrogate = placed.terms > 0;
  const Dtype dtype = is_surrogate ? Dtype::float64 : options.dtype.value_or(this->dtype());
  double operations = 0;
  for (const Network& network : networks) operations += 2 * static_cast<double>(rows) * multiply_adds(network.layers());
  // Every device has float32, and a surrogate leaves one that has nothing more to the CPU.
  Device device = open_device(options, is_surrogate ? Dtype::float32 : dtype, operations).members().front();
  if (is_surrogate && !device.info().float64) device = Device();
  for (Network& network : networks) network = network.to(device, dtype);
  // Error bars that were measured in float64 know nothing of float32's rounding.
  if (dtype == Dtype::float32 && this->dtype() == Dtype::float64) {
    for (ErrorBar& bar : placed.error_bars)
      bar.least_deviation = std::max(bar.least_deviation, 0x1p-21 * bar.target_deviation);
  }
  return Model(std::move(placed));
}

Model Model::with_pixel_order(PixelOrder order) const {
  if (order == pixel_order()) return *this;
  if (method() != Method::net || !state_->network().takes_images()) {
    fail<OptionError>("this model has no convolution, and takes its features in the order that it was trained with");
  }
  ModelState other = *state_;
  other.preprocessor.pixel_order = order;
  return Model(std::move(other));
}

Model Model::with_missing(Missing missing) const {
  if (missing == Missing::fill && method() == Method::net && state_->network().takes_images()) {
    fail<OptionError>("filling is for tables, not images");
  }
  ModelState other = *state_;
  other.preprocessor.fills_gaps = missing == Missing::fill;
  return Model(std::move(other));
}

bool Model::fills_missing() const { return state_->preprocessor.fills_gaps; }

Loss loss_of(const Model& model) { return state_of(model).loss; }
const Preprocessor& preprocessor_of(const Model& model) { return state_of(model).preprocessor; }

Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights,
                     std::optional<double> radius) {
  const NeighborIndex& index = saved.index;
  if (targets.rows() != index.rows()) {
    fail<ShapeError>("there are {} targets for {} rows", targets.rows(), index.rows());
  }
  if (radius && !(*radius >= 0)) fail<OptionError>("the radius must be 0 or more, not {}", *radius);
  if (k < (radius ? 0 : 1)) fail<OptionError>("k must be at least 1, not {}", k);
  if (k > index.rows() && !radius) fail<ShapeError>("k is {} but there are only {} rows", k, index.rows());
  Preprocessor preprocessor = saved.preprocessor;
  preprocessor.task = task;
  preprocessor.targets = column_keys(targets);
  Matrix values;
  if (task == Task::classify) {
    preprocessor.labels = find_labels(targets);
    values = Matrix(targets.rows(), 1, encode_labels(targets, preprocessor.labels));
  } else {
    preprocessor.target_scaling = fit_scaling(targets, Scale::none);
    values = read_all(targets);
  }
  // Shares of the vote are probabilities as they stand, like the outputs of a network trained by squared error.
  return Model({std::move(preprocessor), Loss::squared,
                NeighborEstimator{index, values.to(Dtype::float64).clone(), k, weights, radius}});
}

void check_labels(const Table& column) { find_labels(column); }

Model with_labels(const Model& model, std::vector<std::string> labels, bool are_text) {
  if (labels.size() != model.labels().size()) {
    fail<ShapeError>("there are {} labels for {} classes", labels.size(), model.labels().size());
  }
  if (!are_text) std::ranges::transform(labels, labels.begin(), label_for);
  ModelState state = state_of(model);
  state.preprocessor.labels = std::move(labels);
  state.preprocessor.has_text_labels = are_text;
  return Model(std::move(state));
}

Model with_parameters(const Model& model, const Matrix& parameters) {
  if (model.members().size() != 1) fail<OptionError>("an ensemble has several sets of parameters");
  Network network = model.members().front().to(model.device(), model.dtype());
  network.parameters().copy_from(parameters);
  ModelState state = state_of(model);
  state.estimator = Ensemble{std::move(network)};
  state.held_out.reset();
  state.drop_calibration(Uncalibrated::weights_set);
  return Model(std::move(state));
}

LabelType label_type(const Model& model) {
  if (state_of(model).preprocessor.has_text_labels) return LabelType::text;
  const std::vector<std::string>& labels = model.labels();
  // Before format version 5, only Python's own spelling was read as booleans.
  const auto is_word = [&](const std::string& label, std::string_view word) {
    return state_of(model).preprocessor.encoding.counts_ticks ? label == word : equal_ignoring_case(label, word);
  };
  if (labels.size() == 2 && is_word(labels[0], "False") && is_word(labels[1], "True")) return LabelType::boolean;
  return std::ranges::all_of(model.labels(), is_plain_integer) ? LabelType::integer : LabelType::text;
}

std::optional<double> radius_for(const NeighborIndex& index, std::optional<double> radius, bool was_in_degrees) {
  if (!radius || index.options().degrees == was_in_degrees) return radius;
  constexpr double degree = std::numbers::pi / 180;
  return was_in_degrees ? *radius * degree : *radius / degree;
}

Model in_radians(const Model& model) {
  if (model.method() != Method::knn) return model;
  ModelState state = state_of(model);
  auto& knn = std::get<NeighborEstimator>(state.estimator);
  knn.index = in_radians(knn.index);
  knn.radius = radius_for(knn.index, knn.radius, model.neighbors().index.options().degrees);
  return Model(std::move(state));
}

}  // namespace tandem
