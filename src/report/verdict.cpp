#include "tandem/report/internal/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/bytes/text.h"

namespace tandem {
namespace {

// Two errors within this factor of each other are called about equal.
constexpr double notable_ratio = 1.02;

// A held-out score as a figure that is 0 for a perfect model, and that a failed one has the worst of.
double error_in(const Model& model, double score) {
  return std::isnan(score) ? HUGE_VAL : model.task() == Task::classify ? score : 1 - score;
}

std::string comparison_of(const Training& training, const HeldOutScore& held_out) {
  if (!beats_constant(training)) return "The model is no better than a constant.";
  const double own = error_in(training.model, held_out.score);
  const double linear = error_in(training.model, held_out.linear);
  if (own * notable_ratio < linear) return "The model beats a constant and a linear model.";
  if (own > linear * notable_ratio) return "The model beats a constant, but a linear model does better.";
  return "The model beats a constant, and is about as good as a linear model.";
}

}  // namespace

std::string held_out_measure(const Model& model) { return model.task() == Task::classify ? "log loss" : "R squared"; }

std::string held_out_figure(const Model& model, double score) {
  const double error = error_in(model, score);
  if (error > 1000) return fmt::format("{:.3g}", score);
  const double decimals = error > 0 ? std::clamp(1 - std::floor(std::log10(error)), 3.0, 9.0) : 3;
  return fmt::format("{:.{}f}", score, static_cast<int>(decimals));
}

std::string describe_held_out(const Model& model) {
  const std::optional<HeldOutScore>& held_out = model.held_out();
  if (!held_out) return {};
  return fmt::format("{} {}, beside {} for a constant and {} for a linear model", held_out_measure(model),
                     held_out_figure(model, held_out->score), held_out_figure(model, held_out->constant),
                     held_out_figure(model, held_out->linear));
}

bool beats_constant(const Training& training) {
  if (training.held_out_rows) return training.held_out_rows->beats_constant;
  const std::optional<HeldOutScore>& held_out = training.model.held_out();
  return held_out && error_in(training.model, held_out->score) < error_in(training.model, held_out->constant);
}

std::vector<std::string> verdict_of(const Training& training) {
  const Model& model = training.model;
  const std::optional<HeldOutScore>& held_out = model.held_out();
  if (!held_out) return {};
  return {comparison_of(training, *held_out),
          fmt::format("On held-out rows it has {} ({} is perfect).", describe_held_out(model),
                      model.task() == Task::classify ? 0 : 1)};
}

std::string describe_kept(const Training& training) {
  if (training.candidates.empty()) return {};
  const Index kept = std::ranges::count_if(training.candidates, [](const Candidate& own) { return own.share > 0; });
  return fmt::format("The model has {}, from {} of the {} tried{}.",
                     counted(std::ssize(training.model.members()), "network"), kept,
                     counted(std::ssize(training.candidates), "candidate"),
                     training.folds > 1 ? fmt::format(" on {} folds", training.folds) : "");
}

std::vector<Candidate> ranked_candidates(const Training& training) {
  std::vector<Candidate> ranked = training.candidates;
  std::ranges::stable_sort(
      ranked, {}, [&](const Candidate& own) { return std::pair(-own.share, error_in(training.model, own.score)); });
  return ranked;
}

}  // namespace tandem
