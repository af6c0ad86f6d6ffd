#pragma once

#include "neighbors/execute/executor.h"

namespace tandem {

// The numbers of some of the rows that this process holds, rising.
using RowList = std::vector<std::int32_t>;

// Asks an index about its own rows through its executor, and so on chunks, devices and ranks alike. A rank asks for the
// rows that it holds, not those that it gave, so that only the ones near another's region travel.
class RowSearch {
 public:
  using TakeAnswer = std::function<void(Index row, const Index* answer)>;

  // The index and the callback must outlive this object.
  RowSearch(const IndexState& index, double radius, const ProgressCallback& progress);

  const IndexState& index() const { return index_; }
  const IndexState& held() const { return index_.shard ? *index_.shard->local : index_; }
  double radius() const { return radius_; }
  const ProgressCallback& progress() const { return progress_; }
  Index rows() const { return held().rows; }
  Cluster cluster() const { return index_.cluster(); }
  RowList all_rows() const;

  // Calls `take` for each of those rows, from any thread. The question's answers must be reduced ones, and its values
  // by held row. It is collective.
  void ask(const Question& question, const RowList& some, const TakeAnswer& take) const;

 private:
  const IndexState& index_;
  double radius_;
  const ProgressCallback& progress_;
  StoredRows points_;
};

}  // namespace tandem
