#include "model/train/images/train_images.h"

#include <atomic>
#include <future>

#include "device/device.h"
#include "model/model.h"
#include "model/train/calibrate.h"
#include "model/train/images/courses.h"
#include "model/train/images/linear.h"
#include "model/train/pack/held_predictions.h"
#include "model/train/pack/linear.h"
#include "model/train/pack/verdict.h"
#include "nn/objective.h"
#include "optim/run.h"
#include "tandem/core/profile.h"

namespace tandem {

static auto fields_of(Candidate& own) { return std::tie(own.name, own.score, own.share); }

namespace {

// What the first rank found.
struct ImageResult {
  std::string layers;
  std::vector<double> parameters;
  Summary summary;
  Index rows = 0, held_rows = 0;
  ImageTraining choices;
  std::vector<Candidate> candidates;
  std::optional<HeldOutScore> score;
  std::vector<double> truth, predicted;  // Those of HeldOutRows.
  bool beats_constant = false;
  HeldPredictions predictions;  // They stay on the first rank.

  friend auto fields_of(ImageResult& it) {
    return std::tie(it.layers, it.parameters, it.summary, it.rows, it.held_rows, it.choices, it.candidates, it.score,
                    it.truth, it.predicted, it.beats_constant);
  }
};

// Rounding of that size is lost in the noise of the batches.
Device training_device(const TrainingProblem& problem) {
  const Device device = problem.network.device().members().front();
  const bool has_tf32 = !device.is_cpu() && gpu_of(device).capabilities().has_fast_tf32;
  const bool may_round = problem.plan.image_recipe.allows_tf32 && problem.network.dtype() == Dtype::float32;
  return has_tf32 && may_round ? device.with_tf32() : device;
}

// The course's network, unless another fit is better beyond chance. After an early stop, one well may be.
Index choose_fit_to_keep(const std::vector<ImageFit>& fits, Index last_run, const HeldOutLoss& loss,
                         const std::function<bool(Index)>& may_keep) {
  Index best = last_run;
  for (Index i = 0; i < std::ssize(fits); ++i) {
    if (!fits[i].network || !may_keep(i)) continue;
    const double gain = loss(fits[best].outputs) - loss(fits[i].outputs);
    const bool is_clear =
        gain > least_loss_shown(loss) && loss.significance(fits[i].outputs, fits[best].outputs) > 1.645;
    if (is_clear || gain == HUGE_VAL) best = i;
  }
  return best;
}

ImageResult train_on_first_rank(const TrainingProblem& problem, const ImageRows& rows, const Device& device,
                                const Stopwatch& watch) {
  const FoldedRows folded = rows.folded(problem.preprocessor);
  ImageResult result{.rows = std::ssize(rows.kept()), .held_rows = rows.held_rows()};
  const auto take = [&](const Courses& courses, const ImageFit& fit) {
    result.layers = to_string(*fit.network);
    result.parameters = fit.network->parameters().to_vector<double>();
    result.summary = courses.summary;
    result.summary.final_loss = fit.training_loss;
    result.choices = {fit.changes.shift, fit.changes.flip, device.tf32()};
  };
  if (rows.held_rows() == 0) {
    const Courses courses = run_courses(problem, rows, folded, nullptr, device, watch);
    take(courses, courses.fits.back());
    return result;
  }

  const HeldOutLoss loss(folded.loss, folded.targets_on_host(folded.scored_in(0, 1)));
  // The host has little to do while a GPU trains. The CPU takes turns, and the course gets what a time limit leaves.
  const Stopping& stopping = problem.plan.stopping;
  std::atomic<bool> is_cut_short = false;
  const ShouldContinue goes_on = [&] {
    if (!device.is_cpu()) return !is_cut_short;
    if (stopping.max_seconds) return watch.seconds() < *stopping.max_seconds / 10;
    return !is_cut_short && (!stopping.progress || stopping.progress({"training", whole_progress, whole_progress}));
  };
  std::future<FoldModel> linear = std::async(device.is_cpu() ? std::launch::deferred : std::launch::async, [&] {
    return fit_linear_on_images(rows, folded, problem.network.input_shape(), loss, goes_on);
  });
  if (device.is_cpu() && stopping.max_seconds) linear.wait();
  Courses courses = run_courses(problem, rows, folded, &loss, device, watch);
  const StopReason reason = courses.summary.stop_reason;
  is_cut_short = reason != StopReason::iteration_limit && reason != StopReason::no_improvement;
  std::vector<ImageFit>& fits = courses.fits;
  const FoldModel fitted = linear.get();
  fits.push_back({fitted.name, fitted.networks.front(), fitted.outputs, fitted.training_loss});
  calibrate_fit(fits.back(), loss);

  const Index last = std::ssize(fits) - 1;
  const bool chooses_layers = problem.plan.image_recipe.chooses_layers;
  const Index kept =
      choose_fit_to_keep(fits, last - 1, loss, [&](Index i) { return chooses_layers && (is_cut_short || i == last); });
  const HeldOutputs& outputs = fits[kept].outputs;
  take(courses, fits[kept]);
  result.summary.validation_loss = loss(outputs);
  const auto score = [&](const HeldOutputs& own) { return held_out_score(own, folded, loss); };
  for (Index i = 0; i <= last; ++i)
    result.candidates.push_back({fits[i].name, score(fits[i].outputs), i == kept ? 1.0 : 0.0});
  // A model that is trained further may have seen the rows before, and their score would flatter it.
  if (problem.plan.data.start) return result;

  const HeldOutputs constant = held_out_constant(folded);
  result.score = {score(outputs), score(constant), score(fits.back().outputs)};
  const HeldOutRows held = held_out_rows(outputs, constant, folded, loss);
  result.truth = held.truth.to_vector<double>();
  result.predicted = held.predicted.to_vector<double>();
  result.beats_constant = held.beats_constant;
  result.predictions = held_predictions(folded, outputs);
  return result;
}

}  // namespace

Training train_images(const TrainingProblem& problem) {
  require_limits(problem.plan.stopping);
  require_huber_delta(problem.training.loss.huber_delta);
  const Stopwatch watch;
  const Cluster& cluster = problem.training.data.cluster;
  GatheredImages training(problem, problem.training.data);
  std::optional<GatheredImages> validation;
  if (problem.validation) validation.emplace(problem, problem.validation->data);

  ImageResult own;
  if (cluster.is_first()) {
    const Device device = training_device(problem);
    const ImageRows rows = [&] {
      const ProfilePhase phase("load_rows");
      return ImageRows(problem, std::move(training), std::move(validation), device);
    }();
    own = train_on_first_rank(problem, rows, device, watch);
    own.summary.seconds = watch.seconds();
  }
  const ImageResult result = broadcast(cluster, own);

  const Network& like = problem.network;
  const Network network = Network::with_parameters(result.layers, like.input_shape(),
                                                   Matrix(1, std::ssize(result.parameters), result.parameters));
  ModelState model{.preprocessor = problem.preprocessor,
                   .loss = problem.training.loss.loss,
                   .estimator = Ensemble{network.to(like.device().members().front(), like.dtype())},
                   .held_out = result.score,
                   .is_from_recipe = true};
  calibrate_model(model, problem, own.predictions);
  const auto held = [&](const std::vector<double>& values) { return Matrix(result.held_rows, like.outputs(), values); };
  return {.model = Model(std::move(model)),
          .solver = "recipe",
          .rows = result.rows,
          .validation_rows = result.held_rows,
          .summary = result.summary,
          .dropped_rows = problem.report.dropped_rows,
          .folds = result.held_rows > 0 ? 1 : 0,
          .candidates = result.candidates,
          .held_out_rows = result.score ? std::optional<HeldOutRows>(
                                              {held(result.truth), held(result.predicted), result.beats_constant})
                                        : std::nullopt,
          .images = result.choices};
}

}  // namespace tandem
