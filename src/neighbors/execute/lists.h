#pragma once

// The lists of a radius search: their sizes, and putting them together from parts.

#include "neighbors/execute/executor.h"

namespace tandem {

std::vector<Index> starts_of_lists(std::span<const Index> counts);
// Room on the CPU for lists of these lengths.
NeighborLists allocate_lists(std::span<const Index> counts, Dtype dtype);
// Lists a request's neighbours, as one result. `counts` come from run_count().
NeighborLists collect_lists(const RadiusRequest& request, std::span<const Index> counts);
BytesBefore bytes_of_lists(const IndexState& index, std::span<const Index> counts);

// Throws MemoryError if a random sample of the queries shows that their lists need more than `room` bytes. The chance
// that it refuses lists that fit is below 1e-6. Collective.
void refuse_lists_beyond(const RadiusRequest& request, std::size_t room, std::string_view store);

// Fills allocated lists with the parts that several chunks or ranks find. Throws unless the parts fill them exactly.
class ListFiller {
 public:
  explicit ListFiller(const NeighborLists& lists)
      : lists_(lists), next_(lists.starts.begin(), lists.starts.end() - 1) {}

  // Appends the part's list first + i to the list of query numbers[i]. No number may occur twice.
  void append(const NeighborLists& part, Index first, std::span<const std::int32_t> numbers);
  // Sorts each list by key and row.
  void finish() const;

 private:
  const NeighborLists& lists_;
  std::vector<Index> next_;
};

}  // namespace tandem
