#pragma once

#include "model/train/pack/held_out_loss.h"

namespace tandem {

// A pack whose networks are shared out among the devices of all ranks. They need no exchange while they train.
// A candidate is a run of `copies` members. Every method is collective, and gives every rank the same result.
class SharedPack {
 public:
  // `weights` has a row for each member, on the CPU.
  SharedPack(const TrainingProblem& problem, const FoldedRows& rows, const PackLayout& layout,
             const std::vector<PackMember>& members, const Matrix& weights);

  void train(std::span<const Index> candidates, Index first_step, std::span<const double> rate_factors);
  // For each candidate, the sum of its batches' mean losses since the last call.
  std::vector<double> take_losses();
  // The candidates' outputs with their present weights, or with those that were last kept.
  std::vector<HeldOutputs> held_out(std::span<const Index> candidates, bool of_kept);
  void keep(Index candidate);

  // All members' weights, moments and kept weights, on the CPU.
  SolverState state() const;
  void restore(const SolverState& state);
  Matrix kept_weights() const;

 private:
  struct Worker {
    std::unique_ptr<Pack> pack;
    PackState state;
    Matrix kept;
  };

  // The members of those candidates that one of this rank's workers has.
  std::vector<Index> members_of(Index worker, std::span<const Index> candidates) const;
  // Puts rows for some members together. rows_of(worker, its members) gives a worker's, on any device.
  Matrix gather(std::span<const Index> candidates, Index cols,
                const std::function<Matrix(const Worker&, const std::vector<Index>&)>& rows_of) const;
  Matrix gather_all(const std::function<Matrix(const Worker&)>& matrix_of) const;

  const FoldedRows& rows_;
  Cluster cluster_;
  Index copies_, candidates_;
  std::vector<Worker> workers_;
  std::vector<Index> first_workers_;  // Each rank's, followed by the count of all.
};

}  // namespace tandem
