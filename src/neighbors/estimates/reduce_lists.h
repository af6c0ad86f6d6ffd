#pragma once

// Estimates on the host from lists of any length, for a radius or a weight function. reduce.cl has the rest.

#include <functional>
#include <span>

#include "tandem/neighbors/types.h"

namespace tandem {

// A row of k neighbours for each query as lists, without the places that a radius left empty.
NeighborLists filled_places(const Neighbors& found);

// A weight for each neighbour in some lists. The greatest of each list is 1, unless all are 0.
class WeightedLists {
 public:
  using Function = std::function<Matrix(const Matrix&)>;  // As WeightFunction, or empty.

  WeightedLists(const NeighborLists& lists, bool by_distance, const Function& function);

  // Each fills a row of `out` for each list. All matrices are float64 on the CPU. `targets` has a row for each
  // reference row, and `labels` has one for each entry of the lists.
  void find_means(const Matrix& targets, const Matrix& out) const;
  void find_votes(const Matrix& labels, const Matrix& out) const;
  void find_winners(const Matrix& labels, const Matrix& out) const;
  // find_votes() without the zeros: calls visit(list, its classes in rising order, their shares) for each list in turn.
  void visit_votes(const Matrix& labels, Index classes,
                   const std::function<void(Index, std::span<const Index>, std::span<const double>)>& visit) const;

 private:
  // Calls visit(the list's first entry, its end, its total weight, its row of `out`) on the library's threads.
  template <class Visit>
  void for_each_list(const Matrix& out, const Visit& visit) const;

  const NeighborLists& lists_;
  std::vector<double> weights_;
};

}  // namespace tandem
