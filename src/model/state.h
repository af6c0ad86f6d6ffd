#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "model/preprocess/preprocessor.h"
#include "tandem/model/model.h"
#include "tandem/nn/objective.h"

namespace tandem {

// Networks of one shape, whose outputs are averaged.
class Ensemble {
 public:
  explicit Ensemble(std::vector<Network> members) : members_(std::move(members)) {}

  const std::vector<Network>& members() const { return members_; }
  Matrix operator()(const Matrix& inputs) const;

 private:
  std::vector<Network> members_;
};

struct ModelState {
  Preprocessor preprocessor;
  Loss loss = Loss::squared;
  std::variant<Ensemble, NeighborEstimator> estimator;
  bool reports_spread = false;

  const Ensemble& ensemble() const { return std::get<Ensemble>(estimator); }
  const Network& network() const { return ensemble().members().front(); }
  // Matched features as the inputs that the networks take, before scaling.
  Table arranged(const Table& features) const;
};

// A network's outputs, in float64 on the CPU.
Matrix outputs_of(const ModelState& model, const Table& features);

// In place, for one row.
void to_probabilities(std::span<double> outputs, Loss loss);

}  // namespace tandem
