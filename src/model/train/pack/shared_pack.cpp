#include "model/train/pack/shared_pack.h"

#include <numeric>

#include "core/fail.h"
#include "core/threads.h"
#include "tandem/matrix/operations.h"

namespace tandem {

SharedPack::SharedPack(const TrainingProblem& problem, const FoldedRows& rows, const PackLayout& layout,
                       const std::vector<PackMember>& members, const Matrix& weights)
    : rows_(rows),
      cluster_(problem.training.data.cluster),
      copies_(problem.plan.pack.copies),
      candidates_(std::ssize(members) / copies_) {
  const PackTraining training{rows.loss, problem.training.loss.l2, problem.plan.pack.batch_rows};
  for (const Device& device : problem.network.device().members()) {
    const auto zeros = [&](Index cols) {
      Matrix matrix(weights.rows(), cols, weights.dtype(), device, "the networks of the default training");
      fill(matrix, 0);
      return matrix;
    };
    const Index parameters = weights.cols();
    const Worker& worker = workers_.emplace_back(
        make_pack({layout, rows.on(device), members, training}),
        PackState{zeros(parameters), zeros(parameters), zeros(parameters), zeros(1)}, zeros(parameters));
    worker.state.weights.copy_from(weights);
    worker.kept.copy_from(worker.state.weights);
  }
  first_workers_ = rank_offsets(cluster_, std::ssize(workers_));
}

std::vector<Index> SharedPack::members_of(Index worker, std::span<const Index> candidates) const {
  std::vector<Index> members;
  for (const Index candidate : candidates) {
    for (Index member = candidate * copies_; member < (candidate + 1) * copies_; ++member) {
      if (member % first_workers_.back() == worker) members.push_back(member);
    }
  }
  return members;
}

Matrix SharedPack::gather(std::span<const Index> candidates, Index cols,
                          const std::function<Matrix(const Worker&, const std::vector<Index>&)>& rows_of) const {
  const Dtype dtype = workers_[0].kept.dtype();
  Matrix own(std::ssize(candidates) * copies_, cols, dtype);
  Index count = 0;
  for (Index number = first_workers_[cluster_.rank()]; const Worker& worker : workers_) {
    const std::vector<Index> members = members_of(number++, candidates);
    if (!members.empty()) own.copy_from(rows_of(worker, members), {.at = count});
    count += std::ssize(members);
  }
  if (first_workers_.back() == 1) return own;

  const Matrix by_worker = all_gather_rows(cluster_, own.slice(0, count).clone());
  for (Index worker = 0, row = 0; worker < first_workers_.back(); ++worker) {
    for (const Index member : members_of(worker, candidates)) {
      const Index place = std::ranges::find(candidates, member / copies_) - candidates.begin();
      own.copy_from(by_worker.row(row++), {.at = place * copies_ + member % copies_});
    }
  }
  return own;
}

Matrix SharedPack::gather_all(const std::function<Matrix(const Worker&)>& matrix_of) const {
  std::vector<Index> all(candidates_);
  std::iota(all.begin(), all.end(), 0);
  return gather(all, matrix_of(workers_[0]).cols(), [&](const Worker& worker, const std::vector<Index>& members) {
    Matrix rows = matrix_of(worker).create(std::ssize(members));
    gather_rows(matrix_of(worker), Matrix(1, std::ssize(members), members), rows);
    return rows;
  });
}

void SharedPack::train(std::span<const Index> candidates, Index first_step, std::span<const double> rate_factors) {
  parallel_for(std::ssize(workers_), [&](Index i) {
    const std::vector<Index> members = members_of(first_workers_[cluster_.rank()] + i, candidates);
    if (!members.empty()) workers_[i].pack->train(workers_[i].state, members, first_step, rate_factors);
  });
}

std::vector<double> SharedPack::take_losses() {
  const Matrix of_members = gather_all([](const Worker& worker) { return worker.state.losses; });
  for (const Worker& worker : workers_) fill(worker.state.losses, 0);
  std::vector<double> losses = row_sums(of_members.reshape(candidates_, copies_)).to_vector<double>();
  for (double& loss : losses) loss /= static_cast<double>(copies_);
  return losses;
}

std::vector<HeldOutputs> SharedPack::held_out(std::span<const Index> candidates, bool of_kept) {
  const Index outputs = rows_.targets.cols(), folds = std::ssize(rows_.folds);
  const Index room = std::ranges::max(rows_.folds, {}, &Fold::scored).scored;
  const Matrix of_members =
      gather(candidates, room * outputs, [&](const Worker& worker, const std::vector<Index>& members) {
        const Matrix found = worker.pack->held_out_outputs(of_kept ? worker.kept : worker.state.weights, members, room);
        return found.reshape(std::ssize(members), room * outputs);
      });
  std::vector<HeldOutputs> all(candidates.size(), HeldOutputs(rows_.scored_rows() * outputs));
  for (Index member = 0; member < of_members.rows(); ++member) {
    const Index copy = member % copies_;
    const Fold fold = rows_.fold_of(copy);
    // The copies that hold out one fold are averaged, as the model will average them.
    const auto sharing = static_cast<double>(ceil_div(copies_ - copy % folds, folds));
    double* to = &all[member / copies_][fold.first_scored * outputs];
    const Matrix found = of_members.row(member).reshape(room, outputs).slice(0, fold.scored);
    for (const double output : found.to_vector<double>()) *to++ += output / sharing;
  }
  return all;
}

void SharedPack::keep(Index candidate) {
  for (const Worker& worker : workers_)
    worker.kept.copy_from(worker.state.weights, {candidate * copies_, (candidate + 1) * copies_, candidate * copies_});
}

Matrix SharedPack::kept_weights() const {
  return gather_all([](const Worker& worker) { return worker.kept; });
}

SolverState SharedPack::state() const {
  return {{"weights", gather_all([](const Worker& worker) { return worker.state.weights; })},
          {"means", gather_all([](const Worker& worker) { return worker.state.means; })},
          {"squares", gather_all([](const Worker& worker) { return worker.state.squares; })},
          {"batch_losses", gather_all([](const Worker& worker) { return worker.state.losses; })},
          {"kept", kept_weights()}};
}

void SharedPack::restore(const SolverState& state) {
  for (const Worker& worker : workers_) {
    worker.state.weights.copy_from(state.at("weights"));
    worker.state.means.copy_from(state.at("means"));
    worker.state.squares.copy_from(state.at("squares"));
    worker.state.losses.copy_from(state.at("batch_losses"));
    worker.kept.copy_from(state.at("kept"));
  }
}

}  // namespace tandem
