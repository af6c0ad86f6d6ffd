#include "model/train/old_rules.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "core/arithmetic.h"
#include "distributed/collectives.h"
#include "nn/layers.h"

namespace tandem {
namespace {

class OldPolicy {
 public:
  OldPolicy(TrainOptions options, const DataProfile& data) : options_(std::move(options)), data_(data) {}

  TrainOptions choose() {
    const Index residuals = data_.rows * data_.outputs;
    if (data_.task == Task::classify) return for_noise(4);
    if (residuals <= 1000 && parameter_count(layers(8)) <= 500) {
      choose_ensemble();
      return with_lm(8);
    }
    if (const double noise = data_.rows < 200 ? 0.5 : data_.noise(); noise > 0.05) return for_noise(16 * noise);
    const auto parameters = static_cast<double>(parameter_count(layers(16)));
    if (static_cast<double>(residuals) * parameters * parameters <= 2e9 && parameters <= 1000) return with_lm(16);
    options_.solver = "lbfgs";
    return options_;
  }

 private:
  bool chooses_layers() const { return options_.hidden.empty() && options_.net.empty() && !options_.start; }
  bool chooses_penalty() const { return options_.l2 == 0 && !options_.c; }
  Layers layers(Index width) const {
    return parse_layers(plain_layers_text(options_, width, data_.outputs), data_.input);
  }

  void choose_ensemble() {
    if (chooses_layers() && !options_.ensemble && options_.restarts == 1) options_.ensemble = 3;
  }

  TrainOptions with_lm(Index width) {
    options_.solver = "lm";
    if (chooses_layers()) options_.hidden = {width, width};
    options_.bayesian = chooses_penalty() && data_.effective_rows >= 10;
    if (chooses_penalty() && !options_.bayesian) options_.l2 = 1e-5;
    return options_;
  }

  TrainOptions for_noise(double prior) {
    choose_ensemble();
    if (chooses_layers()) options_.hidden.assign(2, data_.rows < 100'000 ? 64 : 128);
    options_.activation = options_.activation.value_or(Activation::relu);
    if (chooses_penalty()) options_.l2 = prior / std::max(data_.effective_rows, 1000.0);
    options_.solver = "lbfgs";
    Index iterations = 100;
    if (data_.rows > 1000) {
      const Index widest = std::ranges::max(dense_layers(layers(0)), {}, &DenseLayer::inputs).inputs;
      const Index batch =
          std::clamp<Index>(static_cast<Index>(std::bit_floor<std::size_t>(data_.rows / 200)), 256, 8192);
      options_.solver = "adam";
      options_.anneal = true;
      options_.learning_rate = 0.08 / std::sqrt(static_cast<double>(std::max<Index>(64, widest)));
      options_.batch_size = batch;
      iterations = std::max<Index>(40, 500 / ceil_div(data_.rows, batch));
    }
    if (options_.patience && !options_.iterations && !options_.validation && data_.rows >= 200)
      options_.validation_fraction = options_.validation_fraction.value_or(0.1);
    options_.iterations = options_.iterations.value_or(iterations);
    return options_;
  }

  TrainOptions options_;
  const DataProfile& data_;
};

using SortKey = std::pair<std::vector<std::uint64_t>, std::vector<std::string>>;

// The values in rising order come first, so that the order of the columns decides only ties. Text comes last.
SortKey sort_key(const Table& table, Index row) {
  const std::vector<double> values = table.read_or_nan(row, row + 1).to_vector<double>();
  std::vector<std::uint64_t> bits(2 * values.size());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = std::bit_cast<std::uint64_t>(values[i % values.size()]);
  std::ranges::sort(std::span(bits).first(values.size()));
  std::vector<std::string> texts;
  for (Index col = 0; col < table.cols(); ++col) {
    if (std::isnan(values[col])) texts.push_back(table.text(row, col));
  }
  return {std::move(bits), std::move(texts)};
}

}  // namespace

TrainOptions chosen_before_rules_4(TrainOptions options, const DataProfile& data) {
  if (solver_before_data(options) != "auto" || trains_on_images(options) || options.bayesian || options.target_loss)
    return options;
  return OldPolicy(std::move(options), data).choose();
}

double probe_noise(const Dataset& data, const std::vector<Index>& code_columns,
                   const std::function<Summary(const Examples&, const TrainOptions&)>& train) {
  const Examples sample = data.sample(1250);
  TrainOptions probe{.task = Task::regress,
                     .scale = Scale::standard,
                     .hidden = {16},
                     .solver = "lbfgs",
                     .iterations = 150,
                     .validation_fraction = 0.2,
                     .patience = 20,
                     .compute = {.device = "cpu"}};
  for (const Index col : code_columns) probe.categorical.push_back(fmt::format("{}:{}", col, col + 1));
  const double loss = train(sample, probe).validation_loss.value_or(1);
  // The ranks' processors may round differently, and all ranks must make the same plan.
  return broadcast(data.cluster, std::min(1.0, loss / static_cast<double>(sample.targets.cols())));
}

Dataset ordered_before_rules_4(const Dataset& data) {
  if (data.effective_rows() >= 200 || data.features.is_on_gpu() || !data.has_whole_weights()) return data;
  const Table table = Table::join({data.features.table(), data.targets});
  std::vector<Index> rows;
  std::vector<SortKey> keys;
  for (Index row = 0; row < table.rows(); ++row) {
    rows.insert(rows.end(), data.weights.empty() ? 1 : static_cast<std::size_t>(data.weights[row]), row);
    keys.push_back(sort_key(table, row));
  }
  std::ranges::stable_sort(rows, [&](Index a, Index b) { return keys[a] < keys[b]; });
  return {data.features.select_rows(rows), data.targets.select_rows(rows), data.cluster};
}

}  // namespace tandem
