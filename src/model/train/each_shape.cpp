#include "model/train/each_shape.h"

#include "core/fail.h"
#include "model/model.h"
#include "model/train/restarts.h"

namespace tandem {
namespace {

// The places among the members of the networks of each shape.
std::vector<std::vector<Index>> members_by_shape(const Ensemble& members) {
  std::map<std::string, std::size_t> numbers;
  std::vector<std::vector<Index>> shapes;
  for (Index i = 0; i < std::ssize(members); ++i) {
    const auto [entry, is_new] = numbers.try_emplace(to_string(members[i]), shapes.size());
    (is_new ? shapes.emplace_back() : shapes[entry->second]).push_back(i);
  }
  return shapes;
}

}  // namespace

Training train_each_shape(const Model& model, const TrainOptions& options,
                          const std::function<Training(const TrainOptions&)>& train) {
  const ModelState& start = state_of(model);
  const std::vector<std::vector<Index>> shapes = members_by_shape(start.ensemble());
  const Index count = std::ssize(shapes);
  if (count > 1 && !(options.checkpoint.empty() && options.resume.empty())) {
    fail<OptionError>(
        "a named solver keeps checkpoints of networks of one shape, and this model has {}; leave the solver to auto",
        count);
  }
  std::vector<Training> parts;
  Ensemble networks = start.ensemble();
  TrainingMemory memory;
  double seconds = 0;
  for (Index shape = 0; shape < count; ++shape) {
    const std::string prefix = fmt::format("shape{}/", shape);
    TrainOptions own = options;
    Ensemble members;
    for (const Index i : shapes[shape]) members.push_back(networks[i]);
    own.start = Model({start.preprocessor, start.loss, members, start.reports_spread});
    own.memory = arrays_under(options.memory, prefix);
    if (own.max_seconds) *own.max_seconds /= static_cast<double>(count);
    if (options.progress) own.progress = progress_of_run(options.progress, shape, count);

    const Training& part = parts.emplace_back(train(own));
    for (std::size_t at = 0; const Index i : shapes[shape]) networks[i] = part.model.members()[at++];
    for (const auto& [name, array] : part.memory) memory[prefix + name] = array;
    seconds += part.summary.seconds;
    if (was_cancelled(part.summary)) break;
  }
  // The summary is that of the shape whose run was stopped, or else of the one that ended worst.
  Training whole = *std::ranges::max_element(
      parts, {}, [](const Training& part) { return std::pair(was_cancelled(part.summary), part.summary.verdict); });
  ModelState trained = state_of(whole.model);
  for (Network& network : networks) network = network.to(whole.model.device(), whole.model.dtype());
  trained.estimator = std::move(networks);
  trained.shares = start.shares;
  trained.member_settings = start.member_settings;
  whole.model = Model(std::move(trained));
  whole.memory = std::move(memory);
  whole.summary.seconds = seconds;
  return whole;
}

}  // namespace tandem
