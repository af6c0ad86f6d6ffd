#include "model/train/pack/challenger.h"

#include "device/device.h"
#include "model/train/gradients.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/table.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// A fit holds about eight square matrices of its units.
Device device_with_room(const Device& device, const SurrogateBudget& budget) {
  const auto bytes = 8 * sizeof(double) * static_cast<std::size_t>(budget.units * budget.units);
  return device.info().float64 && available_memory(device) >= bytes ? device : Device();
}

}  // namespace

Challenger::Challenger(const TrainingProblem& problem, const FoldedRows& rows, const HeldOutLoss& loss,
                       ShouldContinue should_continue)
    : problem_(problem),
      rows_(rows),
      loss_(loss),
      should_continue_(std::move(should_continue)),
      shared_(should_continue_) {}

void Challenger::enter_if_promising() {
  enter_if([](SurrogateSearch& search) { return search.is_promising(); });
}

void Challenger::enter_against(const HeldOutputs& rival) {
  enter_if([&](SurrogateSearch& search) {
    return search.may_beat(std::sqrt(loss_(rival) / static_cast<double>(loss_.outputs())));
  });
}

void Challenger::enter_if(const std::function<bool(SurrogateSearch&)>& is_worth_it) {
  const std::optional<SurrogateBudget>& budget = problem_.plan.pack.surrogate;
  if (is_over_ || !budget) return;
  const ProfilePhase phase("fit_surrogate");
  const Cluster& cluster = problem_.training.data.cluster;
  if (!own_rows_) own_rows_.emplace(problem_, rows_, budget->observations);
  const Split& split = own_rows_->split;
  constexpr Index fewest_distinct_rows = 8;
  is_over_ = split.training.rows() < fewest_distinct_rows;
  if (cluster.is_first() && !is_over_) {
    try {
      if (!search_) {
        search_.emplace(split,
                        FitContext{*budget, device_with_room(problem_.network.device().members().front(), *budget),
                                   problem_.plan.ensemble.seed, std::ref(shared_)});
      }
      is_over_ = is_worth_it(*search_);
      if (const std::optional<Surrogate> found = is_over_ ? search_->fit() : std::nullopt)
        challenge_ = challenge_of(*found, *own_rows_);
    } catch (const DataError&) {  // Some cell is too large even for a deviation.
      is_over_ = true;
    } catch (const MemoryError& error) {
      warn({Warning::Kind::machine, fmt::format("no surrogate was fitted, since {}", error.what())});
      is_over_ = true;
    }
  }
  is_over_ = broadcast(cluster, is_over_);
  if (cluster.size() == 1 || !broadcast(cluster, challenge_.has_value())) return;
  Challenge& own = challenge_ ? *challenge_ : challenge_.emplace();
  own.model = state_of(Model::from_bytes(broadcast(cluster, cluster.is_first() ? Model(own.model).to_bytes() : "")));
  std::tie(own.name, own.outputs, own.training_loss, own.uses_gradients, own.is_limited_by_grid) = broadcast(
      cluster, std::tuple(own.name, own.outputs, own.training_loss, own.uses_gradients, own.is_limited_by_grid));
}

Challenge Challenger::challenge_of(const Surrogate& surrogate, const SurrogateRows& own) const {
  const auto& [warp, fit, slopes, is_limited_by_grid] = surrogate;
  Preprocessor preprocessor = problem_.preprocessor;
  std::tie(preprocessor.scaling, preprocessor.target_scaling) = std::tie(warp.inputs, warp.targets);
  const ModelState model = sum_of_terms(preprocessor, fit.terms);

  const auto lacks_output = [&](Index place) { return place >= fit.held_outputs.rows(); };
  const std::vector<Index> places(own.places.begin(), std::ranges::find_if(own.places, lacks_output));
  const Matrix predictions = fit.held_outputs.create(std::ssize(places));
  gather_rows(fit.held_outputs, Matrix(1, std::ssize(places), places), predictions);
  const Samples scored = warp(own.scored.first(predictions.rows()).without_slopes());
  // A near copy lies a little way from the row that stands for it.
  if (!rows_.first_entries.empty()) {
    const Samples merged = warp(own.split.scored().select_rows(places).without_slopes());
    add(predictions, fit(scored.inputs) - fit(merged.inputs), predictions);
  }

  const auto in_pack_units = [&](const Matrix& values) {
    return read_all(*scaled(Table(values), rows_.preprocessor.target_scaling, Dtype::float64));
  };
  const Samples seen = own.split.training.first(1024).without_slopes();
  const Matrix fitted = in_pack_units(warp.in_own_units(model.mean_outputs({warp(seen).inputs})));
  return {.name = fmt::format("surrogate: {}{}", fit.name,
                              is_limited_by_grid ? ", judged between the levels of a grid" : ""),
          .model = model,
          .outputs = in_pack_units(warp.in_own_units(predictions)).to_vector<double>(),
          .training_loss =
              HeldOutLoss(rows_.loss, {{}, in_pack_units(seen.targets), seen.weights})(fitted.to_vector<double>()),
          .uses_gradients = slopes.are_used,
          .refuses_gradients = slopes.are_refused,
          .stray_target = slopes.stray_row ? own.split.training.targets.at(*slopes.stray_row, 0) : NAN,
          .is_limited_by_grid = is_limited_by_grid,
          .held = {scored.inputs, scored.targets, predictions, scored.weights}};
}

std::vector<double> Challenger::squared_errors(const HeldOutputs& outputs, Index rows) const {
  const Index width = loss_.outputs();
  const std::span<const double> targets = loss_.targets().values<double>();
  std::vector<double> squares(width);
  for (Index at = 0; at < rows * width; ++at)
    squares[at % width] +=
        loss_.weight(at / width) * std::pow(outputs[at] - targets[at], 2) / static_cast<double>(rows);
  return squares;
}

double Challenger::loss_ratio(const HeldOutputs& rival) const {
  if (!challenge_) return HUGE_VAL;
  const Index rows = std::ssize(challenge_->outputs) / loss_.outputs();
  const std::vector<double> own = squared_errors(challenge_->outputs, rows), others = squared_errors(rival, rows);
  double logs = 0;
  for (std::size_t i = 0; i < own.size(); ++i) logs += std::log((own[i] + 1e-30) / (others[i] + 1e-30));
  return broadcast(problem_.training.data.cluster, std::exp(logs / static_cast<double>(own.size())));
}

bool Challenger::beats(const HeldOutputs& rival) const {
  if (!challenge_) return false;
  // The blend is scored only at the grid's levels, which says nothing of its errors between them.
  if (challenge_->is_limited_by_grid) return true;
  // A blend's score is that of single networks on fewer rows, which understates it. A surrogate's is flattered by the
  // choices that it made on those rows, and the more the fewer they are.
  const Index orders = challenge_->uses_gradients ? 1 + rows_.preprocessor.feature_count() : 1;
  if (!(loss_ratio(rival) < std::min(0.75, std::exp(-10 / std::sqrt(loss_.rows() * orders))))) return false;
  const HeldOutputs others(rival.begin(), rival.begin() + std::ssize(challenge_->outputs));
  return broadcast(problem_.training.data.cluster, loss_(challenge_->outputs) < 1.2 * loss_(others));
}

void Challenger::warn_of_gradients(const Model& model) const {
  const Dataset& data = problem_.training.data;
  if (!challenge_ || state_of(model).terms == 0) return warn_of_unused_gradients(model, data, "the gradients");
  if (challenge_->refuses_gradients)
    warn_of_unused_gradients(model, data, challenge_->uses_gradients ? "some targets' gradients" : "the gradients");
  if (std::isnan(challenge_->stray_target)) return;
  warn({Warning::Kind::data,
        fmt::format("the gradients of a few rows disagree with the targets around them, and were left out; check those "
                    "of the row whose {}target is {:.6g}",
                    loss_.outputs() > 1 ? "first " : "", challenge_->stray_target)});
}

}  // namespace tandem
