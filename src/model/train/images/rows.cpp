#include "model/train/images/rows.h"

#include <zlib.h>

#include <numeric>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "matrix/matrix.h"
#include "model/preprocess/repeats.h"
#include "model/train/images/layout.h"
#include "tandem/core/internal/warning.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

Matrix on_first_rank(const Cluster& cluster, const Matrix& own) {
  if (cluster.size() == 1) return own;
  std::vector<Index> counts(cluster.size());
  counts.front() = own.rows();
  return Route(cluster, counts).send(own);
}

// A signal is moved and reversed along its own axis alone.
HeldRows images_on(const Device& device, const Table& images, const TrainingProblem& problem) {
  const ImageShape& shape = problem.network.input_shape();
  const SignalAxis axis = signal_axis(shape);
  const auto [source, inputs] = problem.image_inputs(images, {}, problem.plan.data.progress);
  HeldRows held(*source, axis == SignalAxis::y ? ImageShape{1, shape.height, channel_count(shape)} : shape,
                Matrix(0, 0, problem.network.dtype(), device), inputs);
  if (axis != SignalAxis::none) held.shift_only_along_x();
  return held;
}

// With the rows' weights as a last column. Labels are smoothed, which keeps a network from growing certain of its rows.
Matrix targets_to_learn(const GatheredImages& rows, const RowLoss& loss) {
  const Index count = rows.targets.rows(), outputs = rows.targets.cols();
  const double smoothing = loss.kind == Loss::cross_entropy ? 0.1 : 0;
  const double total = std::accumulate(rows.weights.begin(), rows.weights.end(), 0.0);
  if (!std::isfinite(total)) fail<DataError>("the rows' weights are too large to add up");
  const Matrix targets = rows.targets.create(count, outputs + (loss.is_weighted ? 1 : 0));
  targets.generate([&, values = rows.targets.to_vector<double>()](Index row, Index col) {
    if (col == outputs) return rows.weights[row] / total * static_cast<double>(count);
    return (1 - smoothing) * values[row * outputs + col] + smoothing / static_cast<double>(outputs);
  });
  return targets;
}

Matrix list_of(const std::vector<Index>& rows) { return {1, std::ssize(rows), rows}; }

}  // namespace

GatheredImages::GatheredImages(const TrainingProblem& problem, const Dataset& data)
    : images(data.features.table()),
      targets(on_first_rank(data.cluster,
                            network_targets(data, problem.preprocessor, problem.plan, problem.network.dtype()))),
      weights(all_gather_lists(data.cluster, data.weights)) {
  if (data.cluster.size() > 1)
    images = Table(on_first_rank(data.cluster, read_all(images).to(problem.network.dtype())));
  if (problem.preprocessor.task == Task::regress)
    raw_targets = on_first_rank(data.cluster, read_all(data.targets).to(Dtype::float64));
}

ImageRows::ImageRows(const TrainingProblem& problem, GatheredImages training, std::optional<GatheredImages> validation,
                     const Device& device)
    : training_(std::move(training)),
      validation_(std::move(validation)),
      loss_{problem.training.loss.loss, !training_.weights.empty(), problem.training.loss.huber_delta},
      images_(images_on(device, training_.images, problem)),
      targets_(targets_to_learn(training_, loss_), device) {
  kept_.resize(training_.targets.rows());
  std::iota(kept_.begin(), kept_.end(), 0);
  if (validation_) take_validation(problem, *validation_, device);
  if (!validation_) hold_out(problem);
  held_list_ = list_of(held_).to(device);
  constexpr Index most_sampled = 4096;
  sample_ = stratified_sample_of(kept_, most_sampled);
}

// An image that is trained on says nothing of new ones. If all are such, rows are held out as if none had been given.
void ImageRows::take_validation(const TrainingProblem& problem, const GatheredImages& given, const Device& device) {
  const HeldRows images = images_on(device, given.images, problem);
  const std::vector<Index> unseen = rows_absent_from(images_.values(), images.values());
  if (const Index seen = images.rows() - std::ssize(unseen); seen > 0) {
    warn({Warning::Kind::data, fmt::format("{} of the {} for validation are training images too, so {}", seen,
                                           counted(images.rows(), "image"),
                                           unseen.empty() ? "others are held out" : "they are not scored")});
  }
  if (unseen.empty()) return validation_.reset();
  constexpr Index most_scored = 10'000;
  held_ = stratified_sample_of(unseen, most_scored);
  validation_images_ = images;
}

// Copies of a held-out image are neither trained on nor scored, or memorising and luck would look like learning.
void ImageRows::hold_out(const TrainingProblem& problem) {
  const Matrix& targets = training_.targets;
  const double fraction = problem.plan.image_recipe.held_fraction;
  if (fraction == 0) return;

  constexpr Index fewest_distinct = 20;
  const std::vector<std::int32_t> firsts = first_of_repeats(images_.values(), targets, fewest_distinct);
  const auto first_of = [&](Index row) { return firsts.empty() ? row : firsts[row]; };
  std::vector<Index> distinct = kept_;
  std::erase_if(distinct, [&](Index row) { return first_of(row) != row; });
  const bool has_classes = problem.preprocessor.has_classes();
  const std::vector<std::int32_t> all_classes = row_argmax(targets).columns.to_vector<std::int32_t>();
  std::vector<std::int32_t> classes(distinct.size());
  std::ranges::transform(distinct, classes.begin(), [&](Index row) { return has_classes ? all_classes[row] : 0; });
  const std::vector<bool> is_held =
      rows_to_hold_out(classes, has_classes ? targets.cols() : 1, fraction, problem.plan.validation.seed, {});
  for (std::size_t i = 0; i < distinct.size(); ++i) {
    if (is_held[i]) held_.push_back(distinct[i]);
  }
  std::erase_if(kept_, [&](Index row) { return std::ranges::binary_search(held_, first_of(row)); });
}

double ImageRows::checksum() const {
  uLong sum = 0;
  for (const Matrix& values : {on_host(images_.values()), on_host(targets_.values())})
    sum = crc32_z(sum, host_data<Bytef>(values), values.bytes());
  return static_cast<double>(sum) * 0x1p-32;
}

BatchLoader ImageRows::batch(const Matrix& list, Index first, const Augmentation& augmentation) const {
  return [this, list, first, images = images_.with(augmentation)](Index begin, Index end, const Matrix& inputs,
                                                                  const Matrix& targets) {
    images.load(list, first + begin, first + end, inputs);
    targets_.load(list, first + begin, first + end, targets);
  };
}

BatchLoader ImageRows::held() const {
  return [this](Index begin, Index end, const Matrix& inputs, const Matrix& /*targets*/) {
    (validation_images_ ? *validation_images_ : images_).load(held_list_, begin, end, inputs);
  };
}

FoldedRows ImageRows::folded(const Preprocessor& preprocessor) const {
  const Index held = held_rows(), all = held + std::ssize(sample_);
  const auto both = [&](const Matrix GatheredImages::* part) {
    const Matrix& of_training = training_.*part;
    if (of_training.empty()) return Matrix();
    Matrix rows = of_training.create(all);
    if (held > 0) gather_rows(source_of_held().*part, list_of(held_), rows.slice(0, held));
    gather_rows(of_training, list_of(sample_), rows.slice(held, all));
    return rows;
  };
  FoldedRows rows;
  rows.preprocessor = preprocessor;
  rows.loss = loss_;
  rows.targets = both(&GatheredImages::targets);
  rows.raw_targets = both(&GatheredImages::raw_targets);
  if (loss_.is_weighted) {
    const std::vector<double>& of_held = source_of_held().weights;
    for (const Index row : held_) rows.weights.push_back(of_held.empty() ? 1 : of_held[row]);
    for (const Index row : sample_) rows.weights.push_back(training_.weights[row]);
  }
  rows.order.resize(all);
  std::iota(rows.order.begin(), rows.order.end(), 0);
  if (held > 0) rows.folds = {{0, held, 0, held}};
  return rows;
}

std::pair<Table, Table> ImageRows::folded_images() const {
  return {source_of_held().images.select_rows(held_), training_.images.select_rows(sample_)};
}

}  // namespace tandem
