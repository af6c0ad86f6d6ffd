#include "model/train/pack/recipe.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "model/model.h"
#include "nn/layers.h"

namespace tandem {
namespace {

// An effort takes the first few, so each adds the most to those before it.
constexpr std::array<Setting, 8> all_settings = {{
    {.frequency = 0.4, .rate = 0.012, .decay = 0.02, .dropout = 0},
    {.frequency = 0, .rate = 0.008, .decay = 0.5, .dropout = 0.1, .activation = Activation::relu},
    {.frequency = 0.1, .rate = 0.004, .decay = 1, .dropout = 0.25},
    {.frequency = 3, .rate = 0.008, .decay = 0.25, .dropout = 0.2},
    {.frequency = 2.5, .rate = 0.012, .decay = 0.1, .dropout = 0},
    {.frequency = 0.4, .rate = 0.008, .decay = 0.5, .dropout = 0.1},
    {.frequency = 1.5, .rate = 0.004, .decay = 1, .dropout = 0.25},
    {.frequency = 0, .rate = 0.004, .decay = 1, .dropout = 0.25},
}};

struct EffortBudget {
  Index settings, width;
  Index folds, fewest_copies;
  Index held_rows;           // Once the folds are this large together, further copies stop.
  double length;             // Scales the steps.
  Index finalists, winners;  // The most candidates in the last two cycles.
  Index most_parameters;     // Of all networks together.
  double most_lm_work;
};

EffortBudget budget_for(Effort effort) {
  switch (effort) {
    case Effort::quick: return {4, 64, 5, 2, 2000, 0.4, 2, 1, Index{1} << 22, 3e8};
    case Effort::standard: return {6, 64, 10, 3, 8000, 1, 4, 2, Index{1} << 24, 1e9};
    case Effort::thorough: break;
  }
  return {8, 128, 10, 4, 12000, 1.25, 5, 3, Index{1} << 26, 4e9};
}

// Held-out rows cannot tell signal from noise among fewer, so those are fitted almost exactly.
constexpr Index fewest_rows_for_folds = 10;
constexpr Index rounds_per_cycle = 4, cycle_growth = 3;

bool names_layers(const TrainOptions& options) { return !options.hidden.empty() || !options.net.empty(); }
bool names_penalty(const TrainOptions& options) { return options.l2 != 0 || options.c; }
bool leaves_model_open(const TrainOptions& options) {
  return !names_layers(options) && !options.activation && !names_penalty(options) && !options.ensemble;
}
bool is_linear(const Layers& layers) { return layers.size() == 1 && layers[0].activation() == Activation::linear; }

// The columns of ModelState::member_settings, which docs/models.md lists.
enum StoredColumn : std::uint8_t {
  stored_candidate,
  stored_frequency,
  stored_rate,
  stored_decay,
  stored_dropout,
  stored_columns
};

// The networks of a default model that the pack trained, by their places among its members.
std::vector<Index> trained_members(const Model& model) {
  const std::optional<Matrix>& stored = state_of(model).member_settings;
  std::vector<Index> members;
  for (Index i = 0; stored && stored->cols() == stored_columns && i < stored->rows(); ++i) {
    if (stored->at(i, stored_rate) > 0) members.push_back(i);
  }
  return members;
}

std::vector<Network> precise_members(const Model& model) {
  const std::vector<Index> of_pack = trained_members(model);
  std::vector<Network> networks;
  for (Index i = 0; const Network& network : model.members()) {
    if (std::ranges::count(of_pack, i++) == 0 && !is_linear(network.layers())) networks.push_back(network);
  }
  return networks;
}

// Each candidate that the model kept goes on as it was trained.
void go_on_from(const Model& model, PackPlan& plan) {
  const std::vector<Index> members = trained_members(model);
  const Matrix stored = state_of(model).member_settings.value_or(Matrix());
  const std::vector<double> shares = model.shares();
  plan.settings.clear();
  for (double candidate = NAN; const Index i : members) {
    const Network& network = plan.start.emplace_back(model.members()[i]);
    const bool is_new = std::exchange(candidate, stored.at(i, stored_candidate)) != stored.at(i, stored_candidate);
    (is_new ? plan.start_shares.emplace_back() : plan.start_shares.back()) += shares[i];
    if (!is_new) continue;
    const std::vector<DenseLayer> dense = dense_layers(network.layers());
    const bool are_alike =
        std::ranges::count(dense, dense[0].activation, &DenseLayer::activation) + 1 >= std::ssize(dense);
    plan.settings.push_back({stored.at(i, stored_frequency), stored.at(i, stored_rate), stored.at(i, stored_decay),
                             stored.at(i, stored_dropout),
                             are_alike ? std::optional(dense[0].activation) : std::nullopt});
  }
  for (Index i = 0; i < std::ssize(shares); ++i) {
    if (std::ranges::count(members, i) == 0) plan.start_others.emplace_back(model.members()[i], shares[i]);
  }
  plan.copies = std::ssize(members) / std::ssize(plan.settings);
  plan.keeps_linear = std::ranges::any_of(model.members(), [](const Network& own) { return is_linear(own.layers()); });
  if (plan.precise_start.empty()) plan.most_lm_work = 0;
  plan.keeps_one_candidate = model.reports_spread();
}

std::vector<Setting> settings_for(const TrainOptions& options, Index count, const Layers& layers) {
  std::vector<Setting> settings(all_settings.begin(), all_settings.begin() + count);
  // A step moves every weight by about the rate, so a unit with more inputs moves further.
  const Index widest = std::ranges::max(dense_layers(layers), {}, &DenseLayer::units).units;
  for (Setting& setting : settings) {
    setting.rate *= std::sqrt(std::min(1.0, 128 / static_cast<double>(widest)));
    if (names_layers(options) || options.activation == Activation::linear) setting.frequency = 0;
    if (options.activation || !options.net.empty()) setting.activation.reset();
  }
  return settings;
}

// Cycles that grow threefold, up to one of `last` steps.
std::vector<Cycle> cycles_for(const EffortBudget& budget, Index last, Index batch_rows) {
  const auto before = [](Index steps) { return std::max(2 * rounds_per_cycle, steps / cycle_growth); };
  std::vector<Cycle> cycles = {{before(before(before(last))), rounds_per_cycle, budget.settings, {}},
                               {before(before(last)), rounds_per_cycle, budget.settings, {}},
                               {before(last), rounds_per_cycle, budget.finalists, 0.003, true},
                               {last, rounds_per_cycle, budget.winners, 0.01, true}};
  // Small batches leave the work for one more, which precise data repay.
  if (batch_rows <= 64) cycles.push_back({cycle_growth * last, rounds_per_cycle, budget.winners, 0.05});
  return cycles;
}

// A limit on the iterations shortens the cycle in which it falls, so that the rate still reaches zero.
void limit_rounds(std::vector<Cycle>& cycles, Index rounds) {
  for (Cycle& cycle : cycles) {
    const Index kept = std::min(cycle.rounds, rounds);
    if (kept == 0) break;
    cycle.steps = cycle.steps * kept / cycle.rounds;
    rounds -= cycle.rounds = kept;
  }
}

}  // namespace

Index PackPlan::network_steps() const {
  Index steps = 0;
  for (const Cycle& cycle : cycles) steps += network_steps(cycle);
  return steps;
}

bool suits_pack(const TrainOptions& options) {
  const bool is_for_one_run = options.bayesian || options.target_loss || options.stagnation || options.restarts != 1 ||
                              options.validation_fraction == 0 ||
                              options.initializer.value_or(Initializer::normal) != Initializer::normal;
  if (options.method != Method::net || trains_on_images(options) || solver_before_data(options) != "auto" ||
      is_for_one_run)
    return false;
  if (options.start) return state_of(*options.start).member_settings.has_value();
  // A pack has embeddings of its own, and a linear model needs none of its choices.
  if (options.net.find("embed") != std::string::npos || options.net.find("gaussian") != std::string::npos) return false;
  return options.net.empty() || !is_linear(parse_layers(options.net, {}));
}

bool allows_surrogate(const TrainOptions& options) {
  const bool is_in_float64 = options.compute.dtype.value_or(Dtype::float64) == Dtype::float64 && !options.compute.tf32;
  return suits_pack(options) && leaves_model_open(options) && is_in_float64 && !options.start &&
         options.scale.value_or(Scale::standard) == Scale::standard &&
         options.loss.value_or(Loss::squared) == Loss::squared;
}

std::optional<std::string> pack_layers(const TrainOptions& options, const DataProfile& data) {
  // A pack embeds a category of many values, which would add a layer.
  if (!options.net.empty()) return data.has_codes() ? std::nullopt : std::optional(options.net);
  if (options.start && !trained_members(*options.start).empty()) {
    const std::vector<DenseLayer> dense =
        dense_layers(options.start->members()[trained_members(*options.start)[0]].layers());
    return to_string(Layers(dense.begin(), dense.end()));
  }
  const Index width = budget_for(options.effort).width * (data.rows < 250'000 ? 1 : 2);
  return hidden_layers_text(options.hidden.empty() ? std::vector<Index>(3, width) : options.hidden,
                            options.activation.value_or(Activation::gelu), data.outputs);
}

PackPlan plan_pack(const TrainOptions& options, const DataProfile& data, const std::string& text) {
  const EffortBudget budget = budget_for(options.effort);
  const Index rows = data.rows;
  const Layers layers = parse_layers(text, {1, 1, data.columns});
  const Index most_networks = std::max(budget.fewest_copies, budget.most_parameters / parameter_count(layers));
  const Index settings = std::min(budget.settings, most_networks / budget.fewest_copies);
  const Index most_copies = most_networks / settings;

  PackPlan plan{.settings = settings_for(options, settings, layers)};
  // A large table has more and smaller folds, of which only a few are held out.
  plan.folds = std::max(most_copies < budget.folds ? 5 : budget.folds, rows * budget.fewest_copies / budget.held_rows);
  plan.copies = std::clamp(ceil_div(budget.held_rows * plan.folds, rows), budget.fewest_copies,
                           std::min(plan.folds, most_copies));
  plan.most_scored_rows = std::clamp<Index>((1 << 18) / data.outputs, 1024, 16384);
  if (options.validation || options.validation_fraction > 0) {
    plan.folds = 1;
    plan.copies = budget.fewest_copies;
  }
  plan.keeps_linear = leaves_model_open(options);
  plan.keeps_one_candidate = options.ensemble.has_value();
  const Loss loss = options.loss.value_or(options.start ? state_of(*options.start).loss : Loss::squared);
  if (plan.keeps_linear && data.task == Task::regress && loss == Loss::squared) plan.most_lm_work = budget.most_lm_work;
  if (options.start) plan.precise_start = precise_members(*options.start);

  plan.batch_rows = rows < 1000 ? 32 : rows < 4000 ? 64 : rows < 16'000 ? 128 : rows < 250'000 ? 256 : 1024;
  const Index epoch = ceil_div(rows, plan.batch_rows);
  const Index steps = std::max(std::clamp<Index>(64 * epoch, 1500, 6000), 8 * epoch);
  const Index last = std::llround(budget.length * static_cast<double>(steps));
  plan.cycles = cycles_for(budget, last, plan.batch_rows);

  if (rows < fewest_rows_for_folds && plan.folds != 1) {
    plan.settings.resize(1);
    plan.settings[0].frequency = 0;
    plan.folds = 0;
    plan.copies = budget.fewest_copies;
    plan.cycles = {{last, rounds_per_cycle, 1, {}}};
  }
  plan.copies = options.ensemble.value_or(plan.copies);

  if (options.start && !trained_members(*options.start).empty()) {
    go_on_from(*options.start, plan);
    // A trained network does not beat its start in the shortest cycles, so none is dropped for that.
    const Index all = std::ssize(plan.settings);
    plan.cycles = {{std::max(rounds_per_cycle, last / 9), rounds_per_cycle, all, {}}};
    if (plan.folds > 0) plan.cycles.push_back({last, rounds_per_cycle, all, {}});
  }
  for (Setting& setting : plan.settings) setting.decay = names_penalty(options) ? 0 : setting.decay;
  if (options.iterations) limit_rounds(plan.cycles, *options.iterations);
  plan.name = fmt::format("pack {} of {} x {} in {} folds, {},", to_string(options.effort), plan.settings.size(),
                          plan.copies, plan.folds, text);
  return plan;
}

std::optional<SurrogateBudget> plan_surrogate(const TrainOptions& options, const DataProfile& data,
                                              const PackPlan& pack) {
  constexpr Index most_columns = 64;
  const std::string lack = data.task != Task::regress ? "the targets are classes; for numbers, pass --task regress"
                           : data.has_codes()         ? "a category has too many values"
                           : data.columns > most_columns
                               ? fmt::format("there are {} inputs, and the most is {}", data.columns, most_columns)
                           : pack.folds == 0 ? fmt::format("there are fewer than {} rows", fewest_rows_for_folds)
                                             : "";
  if (options.gradients && !lack.empty()) fail<OptionError>("gradients are for a surrogate, but {}", lack);
  return allows_surrogate(options) && lack.empty() ? std::optional(surrogate_budget(options.effort)) : std::nullopt;
}

std::vector<double> stored_setting(Index candidate, const std::optional<Setting>& setting) {
  const Setting own = setting.value_or(Setting{0, 0, 0, 0});
  return {static_cast<double>(candidate), own.frequency, own.rate, own.decay, own.dropout};
}

}  // namespace tandem
