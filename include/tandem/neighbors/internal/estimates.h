#pragma once

#include <functional>
#include <span>

#include "tandem/neighbors/estimates.h"

namespace tandem {

// Takes the classes of a query's neighbours, in rising order, and their shares of the vote.
using VoteVisitor = std::function<void(Index query, std::span<const Index> classes, std::span<const double> shares)>;

// neighbor_votes() without the classes that no neighbour has, so that many classes cost no more than a few.
void for_each_vote(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                   const EstimateOptions& options, const VoteVisitor& visit);

// The k nearest rows to some of the index's own, on the CPU. A row finds itself too. The index must be one process's.
Neighbors neighbors_of_own_rows(NeighborIndex index, const std::vector<Index>& rows, Index k);

}  // namespace tandem
