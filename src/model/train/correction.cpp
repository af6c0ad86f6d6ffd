#include "model/train/correction.h"

#include "model/model.h"
#include "model/train/auto_policy.h"
#include "nn/pack/networks.h"

namespace tandem {
namespace {

// A model's outputs are a weighted mean, so a term of their sum is a network times its share.
Network term_of(const ModelState& model, Index member) {
  return with_outputs_times(model.ensemble()[member], model.shares_or_equal()[member]);
}

Network silent_network(const Preprocessor& preprocessor, std::uint64_t seed) {
  Network network(hidden_layers_text({32, 32}, Activation::tanh, preprocessor.outputs()), preprocessor.inputs(),
                  Dtype::float64);
  network.initialize(seed);
  return with_outputs_times(network, 0);
}

}  // namespace

bool is_within_noise_of_steps(const Summary& summary) {
  constexpr double small_loss = 0.01;  // The scaled targets' variance is 1.
  return summary.verdict != Verdict::unfinished && summary.last.loss < small_loss;
}

Training train_correction(const Model& surrogate, const TrainOptions& options,
                          const std::function<Training(const TrainOptions&, const Model&)>& train) {
  const ModelState& start = state_of(surrogate);
  std::vector<Network> terms;
  terms.reserve(start.terms + 1);
  for (Index i = 0; i < start.terms; ++i) terms.push_back(term_of(start, i));
  const bool has_correction = start.terms < std::ssize(start.ensemble());

  TrainOptions own = options;
  const Network before =
      has_correction ? term_of(start, start.terms) : silent_network(start.preprocessor, options.seed);
  own.start = Model({start.preprocessor, start.loss, Ensemble{before}});
  // The caller may repeat the effort of the first fit, but one network has none to spend.
  own.effort = Effort::standard;
  own.scores_validation = false;  // The score would be that of the remainder.
  Training training = train(own, Model(sum_of_terms(start.preprocessor, terms)));

  Summary& summary = training.summary;
  if (is_within_noise_of_steps(summary)) std::tie(summary.verdict, summary.complaint) = std::tuple(Verdict::sound, "");
  const bool has_gained = summary.final_loss < summary.initial_loss;
  if (!has_gained) summary.final_loss = summary.initial_loss;
  const Network& after = training.model.members().front();
  terms.push_back(has_gained ? after : before.to(after.device(), Dtype::float64));
  ModelState whole = sum_of_terms(state_of(training.model).preprocessor, terms);
  whole.loss = state_of(training.model).loss;
  whole.terms = start.terms;
  whole.drop_calibration(Uncalibrated::trained_further);
  training.model = Model(std::move(whole));
  return training;
}

}  // namespace tandem
