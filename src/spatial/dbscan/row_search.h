#pragma once

#include "neighbors/index/asking.h"

namespace tandem {

// The numbers of some of the rows that this rank gave, rising.
using RowList = std::vector<std::int32_t>;

// Asks an index about its own rows through its executor, and so on chunks, devices and ranks alike.
struct RowSearch {
  using TakeAnswer = std::function<void(Index row, const Index* answer)>;

  const Asked& asked;
  double radius;
  const ProgressCallback& progress;

  Index rows() const { return asked.index.given_rows(); }
  Cluster cluster() const { return asked.index.cluster(); }
  RowList all_rows() const;
  // Calls `take` for each of those rows, from any thread. The question's answers must be reduced ones. It is collective.
  void ask(const Question& question, const RowList& some, const TakeAnswer& take) const;
};

}  // namespace tandem
