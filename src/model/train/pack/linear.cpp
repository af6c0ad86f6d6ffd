#include "model/train/pack/linear.h"

#include <cmath>
#include <deque>

#include "core/threads.h"
#include "matrix/matrix.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// One linear model's loss, with a penalty that spares the biases, so that a strong one leaves the best constant.
class RidgeObjective final : public Objective {
 public:
  RidgeObjective(const FoldedRows& all, const HostRows& rows)
      : network_(fmt::format("dense({})", rows.targets.cols()), all.preprocessor.inputs(), Dtype::float64),
        rows_(static_cast<double>(rows.inputs.rows())),
        // The squared loss is twice the negative log likelihood that the others are.
        likelihood_unit_(all.loss.kind == Loss::squared || all.loss.kind == Loss::huber ? 2 : 1),
        loss_(network_, coded_inputs(rows.inputs, all.preprocessor), rows.targets,
              {.loss = all.loss.kind, .huber_delta = all.loss.delta, .row_weights = rows.weights}),
        result_{Matrix(1, 1, Dtype::float64), network_.parameters().create()} {
    fill(network_.parameters(), 0);
    std::ranges::copy(constant_outputs(rows, all.loss), &network_.parameters().values<double>()[first_bias()]);
  }

  Evaluation evaluate(const Matrix& weights) override {
    const Evaluation parts = loss_.evaluate(weights);
    result_.gradient.copy_from(column_sums(parts.gradient));
    const std::span<double> gradient = result_.gradient.values<double>();
    double loss = column_sums(parts.loss).at(0, 0);
    for (Index i = 0; const double weight : weights.values<double>().first(first_bias())) {
      loss += l2_ / 2 * weight * weight;
      gradient[i++] += l2_ * weight;
    }
    result_.loss.set(0, 0, loss);
    return result_;
  }

  // Goes on from the weights of `start`, or from the constant.
  Network fit(double ridge, const Network* start) {
    Network fitted = (start != nullptr ? *start : network_).to(Device(), Dtype::float64);
    l2_ = likelihood_unit_ * ridge / rows_;
    const LbfgsOptions options{.gradient_tolerance = std::min(1e-3, 0.1 * l2_)};
    minimize(*this, fitted.parameters(), options,
             {.max_iterations = start != nullptr ? 25 : 60, .keep_best = true, .reports_verdict = false});
    return fitted;
  }

  const Network& constant() const { return network_; }
  double training_loss(const Network& fitted) { return value_of(loss_, fitted.parameters()); }

 private:
  Index first_bias() const { return network_.inputs() * network_.outputs(); }

  Network network_;
  double rows_, likelihood_unit_, l2_ = 0;
  NetworkObjective loss_;
  Evaluation result_;
};

// A linear model needs far fewer rows than a network. The larger the table, the more folds one fit holds out.
std::vector<FoldSplit> linear_splits(const FoldedRows& rows) {
  const Index fits = rows.places() < 200 ? std::ssize(rows.folds) : rows.places() < 1000 ? 5 : 3;
  const Index enough = std::max<Index>(4096, 32 * rows.preprocessor.inputs() * rows.targets.cols());
  // The rows of a wide table are limited too, since they are held in float64.
  const Index most_rows = std::max<Index>(4096, (Index{1} << 23) / rows.inputs.cols());
  return fold_splits(rows, ceil_div(std::ssize(rows.folds), fits), std::min(enough, most_rows));
}

}  // namespace

std::vector<double> constant_outputs(const HostRows& rows, const RowLoss& loss) {
  const Index count = rows.targets.rows(), outputs = rows.targets.cols();
  const std::span<const double> targets = rows.targets.values<double>();
  std::vector<double> means(outputs);
  double total = 0;
  for (Index row = 0; row < count; ++row) {
    const double weight = rows.weights.empty() ? 1 : rows.weights[row];
    total += weight;
    for (Index i = 0; i < outputs; ++i) means[i] += weight * targets[row * outputs + i];
  }
  // Half a row for each label keeps one that these rows lack from being impossible.
  const double half = 0.5 / static_cast<double>(count);
  for (Index i = 0; double& mean : means) {
    mean /= total;
    if (loss.kind == Loss::cross_entropy) mean = std::log(mean + half);
    if (loss.kind == Loss::binary_cross_entropy) mean = std::log((mean + half) / (1 - mean + half));
    if (loss.kind == Loss::poisson) mean = std::log(mean > 0 ? mean : half);
    if (loss.kind == Loss::huber) {  // A wild target would move the mean.
      std::vector<double> column(count);
      for (Index row = 0; row < count; ++row) column[row] = targets[row * outputs + i];
      std::ranges::nth_element(column, column.begin() + count / 2);
      mean = column[count / 2];
    }
    ++i;
  }
  return means;
}

HeldOutputs repeated(const std::vector<double>& outputs, Index rows) {
  HeldOutputs all;
  for (Index row = 0; row < rows; ++row) all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

HeldOutputs held_out_constant(const FoldedRows& rows) {
  HeldOutputs outputs;
  for (Index fold = 0; fold < std::ssize(rows.folds); ++fold) {
    const HostRows others = rows.targets_on_host(rows.outside(fold, fold + 1, 1 << 16));
    std::ranges::copy(repeated(constant_outputs(others, rows.loss), rows.folds[fold].scored),
                      std::back_inserter(outputs));
  }
  return outputs;
}

// Walks from a moderate penalty towards weaker ones while that pays, or else towards stronger ones.
FoldModel fit_linear(const FoldedRows& rows, const HeldOutLoss& loss, const ShouldContinue& should_continue,
                     double least_loss) {
  const ProfilePhase phase("fit_linear");
  const std::vector<FoldSplit> splits = linear_splits(rows);
  std::deque<RidgeObjective> objectives;
  for (const FoldSplit& split : splits) objectives.emplace_back(rows, split.training);
  // The first splits choose the penalty, as many as hold out enough rows for that.
  constexpr Index enough_to_choose = 400;
  std::size_t choosers = 0;
  for (Index held = 0; held < enough_to_choose && choosers < splits.size();)
    held += splits[choosers++].held.values.rows();

  // Adds the fits of further splits, up to `end`. Each goes on from its fit in `start`, if that has one.
  const auto extended = [&](FoldModel model, std::size_t end, double ridge, const FoldModel& start) {
    const std::size_t first = model.networks.size();
    std::vector<Network> fitted(end, objectives[0].constant());
    parallel_for(static_cast<Index>(end - first), [&](Index i) {
      fitted[first + i] =
          objectives[first + i].fit(ridge, first + i < start.networks.size() ? &start.networks[first + i] : nullptr);
    });
    for (std::size_t i = first; i < end; ++i) model.add(fitted[i], splits[i]);
    return model;
  };
  FoldModel best;
  double best_ridge = 0, best_loss = HUGE_VAL;
  // Returns the share of the best loss so far that the penalty saves.
  const auto attempt = [&](double ridge) {
    const FoldModel model = extended({fmt::format("linear, ridge {:.2g}", ridge)}, choosers, ridge, best);
    const double own_loss = loss(model.outputs), gain = 1 - own_loss / best_loss;
    if (gain > 0 || best.networks.empty()) std::tie(best, best_ridge, best_loss) = std::tie(model, ridge, own_loss);
    return gain;
  };
  constexpr double first_ridge = 3, step = 4, least_gain = 0.002;
  constexpr int most_steps = 12;
  attempt(first_ridge);
  for (const double factor : {1 / step, step}) {
    if (best_ridge != first_ridge) break;
    for (int i = 0;
         i < most_steps && !(best_loss < least_loss) && should_continue() && attempt(best_ridge * factor) > least_gain;)
      ++i;
  }
  best.training_loss = objectives[0].training_loss(best.networks[0]);
  return extended(best, splits.size(), best_ridge, {});
}

}  // namespace tandem
