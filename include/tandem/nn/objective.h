#pragma once

#include <memory>
#include <vector>

#include "tandem/matrix/rows.h"
#include "tandem/nn/inputs.h"
#include "tandem/nn/network.h"
#include "tandem/optim/objective.h"

namespace TANDEM_PUBLIC tandem {

struct LossOptions {
  Loss loss = Loss::squared;
  double l2 = 0;  // Adds l2 / 2 * |weights|^2, biases included.
  // If true, loss() counts the rows whose greatest output is not at their greatest target, to validate by accuracy.
  // With binary_cross_entropy it counts the rows in which any output is on the wrong side of 0.
  bool counts_errors = false;
  double huber_delta = 1;
  // Empty, or a weight of at least 0 for each row. The loss is then the weighted mean over the rows.
  std::vector<double> row_weights = {};
};

// The mean loss of a network over rows of data, as a function of its parameters.
//
// Without image layers, evaluate() and loss() also take the parameters of several such networks, one after another in
// one row. The networks then run together, and their losses are summed. A RowSource or counts_errors rules it out.
class NetworkObjective final : public CurvedObjective {
 public:
  // Inputs and targets have the network's dtype, and are moved to its device if they are elsewhere. Images that would
  // take more than half of what is free there stream from the host instead.
  NetworkObjective(const Network& network, const Matrix& inputs, const Matrix& targets,
                   const LossOptions& options = {});
  // The objective on expand(inputs), whose memory goes with the values alone. The loss and the
  // gradient work on the codes. Gauss-Newton products and Levenberg-Marquardt expand a chunk of rows at a time.
  NetworkObjective(const Network& network, const CodedInputs& inputs, const Matrix& targets,
                   const LossOptions& options = {});
  // Reads the inputs once. If all are whole numbers from 0 to 255, they are held as bytes until a kernel needs them.
  NetworkObjective(const Network& network, const RowSource& inputs, const Matrix& targets, const LossOptions& options,
                   const InputOptions& input_options);
  ~NetworkObjective() override;

  Index rows() const override;
  Evaluation evaluate(const Matrix& weights) override;
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override;
  Matrix loss(const Matrix& weights) override;
  Matrix loss_of_rows(const Matrix& weights, const Matrix& rows) override;
  bool can_be_recorded() const override;
  bool is_model() const override { return true; }
  // Frees the work space that is kept for each size of sample. Calls recorded before this cannot be replayed.
  void forget_samples();

  double l2() const override;
  CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) override;
  Matrix gauss_newton(const Matrix& direction) override;
  // The Jacobian-vector product J v: how the outputs for set_curvature()'s rows change along the direction.
  Matrix jacobian_product(const Matrix& direction);

  // This objective in the form that Levenberg-Marquardt takes. Every layer must be dense.
  operator LeastSquaresObjective&();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace TANDEM_PUBLIC tandem
