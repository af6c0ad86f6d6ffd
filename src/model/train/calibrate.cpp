#include "model/train/calibrate.h"

#include "model/preprocess/repeats.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/row_sample.h"

namespace tandem {
namespace {

// Without the rows that Huber's loss takes for mistakes, and those whose prediction overflowed. Replicates share the
// model's error, which the fit of the errors' size would learn by heart, so only one of each stays.
HeldPredictions rows_to_calibrate_on(const HeldPredictions& held, const ModelState& model) {
  constexpr double most_deviations = 20, most_error = 1e100;
  const bool skips_wild = model.loss == Loss::huber && model.preprocessor.target_scaling.scale != Scale::none;
  const Index width = held.targets.cols();
  const std::vector<double> targets = held.targets.to_vector<double>();
  const std::vector<double> predictions = held.predictions.to_vector<double>();
  const std::vector<Index> firsts = model.domain ? rows_without_replicates(held.inputs) : std::vector<Index>();
  std::vector<Index> rows;
  HeldPredictions tame;
  for (Index row = 0; row < held.targets.rows(); ++row) {
    bool is_tame = firsts.empty() || std::ranges::binary_search(firsts, row);
    for (Index at = row * width; at < (row + 1) * width; ++at) {
      is_tame = is_tame && std::abs(targets[at] - predictions[at]) < most_error &&
                !(skips_wild && std::abs(targets[at]) > most_deviations);
    }
    if (!is_tame) continue;
    rows.push_back(row);
    if (!held.weights.empty()) tame.weights.push_back(held.weights[row]);
  }
  if (std::ssize(rows) == held.targets.rows()) return held;
  for (const auto part : {&HeldPredictions::inputs, &HeldPredictions::targets, &HeldPredictions::predictions}) {
    if ((held.*part).empty()) continue;
    tame.*part = (held.*part).create(std::ssize(rows));
    gather_rows(held.*part, Matrix(1, std::ssize(rows), rows), tame.*part);
  }
  return tame;
}

// A checkpoint from before categories were codes may hold its rows in other columns.
bool has_columns_of_domain(const TrainingProblem& problem) {
  const Preprocessor& preprocessor = problem.preprocessor;
  return InputLayout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code).cols() ==
         problem.training.data.features.cols();
}

// The model's predictions for a sample of all ranks' validation rows, on the first rank.
HeldPredictions predict_validation(const ModelState& model, const TrainingProblem& problem, const Dataset& all) {
  const Preprocessor& preprocessor = model.preprocessor;
  const Cluster& cluster = all.cluster;
  const Index most = std::clamp<Index>((1 << 20) / (all.features.cols() + preprocessor.outputs()), 1024, 16384);
  const Dataset sample = all.select_rows(sample_of_rows(all.rows(), most, cluster));
  const Scaling scaling = InputLayout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code)
                              .scaling_of_columns(preprocessor.scaling);
  HeldPredictions held{
      .inputs = all_gather_rows(cluster, read_all(*scaled(sample.features.table(), scaling, Dtype::float64))),
      .targets = all_gather_rows(cluster, network_targets(sample, preprocessor, problem.plan, Dtype::float64)),
      .weights = all_gather_lists(cluster, sample.weights)};
  if (!cluster.is_first()) return {};
  ModelState placed = model;
  for (Network& network : std::get<Ensemble>(placed.estimator))
    network = network.to(network.device().members().front(), network.dtype());
  const Matrix outputs = placed.mean_outputs(coded_inputs(held.inputs.to(model.network().dtype()), preprocessor));
  held.predictions = outputs.to(Device()).to(Dtype::float64);
  for (double& value : held.predictions.values<double>()) value = to_scaled_target(value, model.loss);
  return held;
}

}  // namespace

void calibrate_model(ModelState& model, const TrainingProblem& problem, const HeldPredictions& held) {
  const ProfilePhase phase("calibrate");
  const Cluster& cluster = problem.training.data.cluster;
  // A model that is trained further may have seen the held-out rows, and has seen others that are gone.
  if (problem.plan.data.start) return model.drop_calibration(Uncalibrated::trained_further);
  model.drop_calibration(Uncalibrated::no_held_rows);

  std::optional<FittedDomain> fitted;
  if (!problem.plan.data.images) {
    fitted = fit_domain(problem.training.data.features, model.preprocessor, cluster);
    model.domain = fitted->domain;
  }
  if (model.preprocessor.task != Task::regress) return;
  if (cluster.is_first() && !held.targets.empty()) {
    if (const HeldPredictions tame = rows_to_calibrate_on(held, model); tame.targets.rows() >= fewest_held_predictions)
      model.error_bars = fit_error_bars(tame, fitted ? signals_in(*fitted, tame.inputs) : HeldSignals(),
                                        model.preprocessor.target_scaling);
  }
  model.error_bars = broadcast(cluster, model.error_bars);
}

void calibrate_on_validation(ModelState& model, const TrainingProblem& problem) {
  if (problem.plan.data.start) return model.drop_calibration(Uncalibrated::trained_further);
  if (!has_columns_of_domain(problem)) return model.drop_calibration(Uncalibrated::earlier_release);
  if (!problem.validation || model.preprocessor.task != Task::regress)
    return model.drop_calibration(Uncalibrated::no_held_rows);
  calibrate_model(model, problem, predict_validation(model, problem, problem.validation->data));
}

}  // namespace tandem
