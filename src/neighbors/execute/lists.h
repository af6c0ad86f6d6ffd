#pragma once

// Lists of neighbours that are put together from parts.

#include "neighbors/execute/executor.h"

namespace tandem {

std::vector<Index> starts_of_lists(std::span<const Index> counts);
// Room on the CPU for lists of these lengths.
NeighborLists allocate_lists(std::span<const Index> counts, Dtype dtype);
BytesBefore bytes_of_lists(const IndexState& index, std::span<const Index> counts);

// It throws unless the parts fill the lists exactly.
class ListFiller {
 public:
  explicit ListFiller(const NeighborLists& lists)
      : lists_(lists), next_(lists.starts.begin(), lists.starts.end() - 1) {}

  // The part's lists from `first` on belong to the queries `numbers`, which differ.
  void append(const NeighborLists& part, Index first, std::span<const std::int32_t> numbers);
  // Sorts each list by key and row.
  void finish() const;

 private:
  const NeighborLists& lists_;
  std::vector<Index> next_;
};

}  // namespace tandem
