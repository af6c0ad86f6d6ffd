#pragma once

#include "core/report.h"
#include "matrix/access.h"
#include "neighbors/execute/state.h"
#include "neighbors/query/backend.h"

namespace tandem {

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device);

inline Neighbors slice(const Neighbors& found, Index begin, Index end) {
  return {found.indices.slice(begin, end), found.distances.slice(begin, end)};
}

// Results go to the sink if there is one, and otherwise to `whole`, on the CPU or the index's device.
struct Destination {
  Neighbors whole = {};
  RowSink* sink = nullptr;
  // For a sink that reduces the neighbours: it takes them on the device, and needs this much there for each query.
  bool stays_on_device = false;
  Index spare_bytes = 0;
};

// What a search needs to know if its queries were taken out of a larger one. The columns are on the CPU, or empty.
struct QueryOrigin {
  Matrix own_rows = {};  // int32: the row that exclude_own_row leaves out, if not the query's own number.
  Matrix limits = {};    // Greater keys are of no use.
  bool keeps_keys = false;

  QueryOrigin part(Index begin, Index end, bool needs_own_rows) const;
  // For the queries first + numbers[i].
  void find_own_rows(Index first, std::span<const std::int32_t> numbers, const Matrix& out) const;
};

// A question that has been checked.
struct SearchRequest {
  const IndexState& index;
  const RowSource& queries;  // Embedded.
  const SearchOptions& options;
  QueryOrigin origin = {};
};

// For a query with that many neighbours.
Index bytes_per_query(const IndexState& index, Index k);
// The size of the queries before a given one, with their results.
using BytesBefore = std::function<Index(Index)>;
// The end of a block of about `bytes`, up to `last`.
Index end_of_block(const BytesBefore& bytes_before, Index begin, Index last, Index bytes);

// For the k nearest.
struct NearestRequest : SearchRequest {
  Index k;
  const Destination& destination;

  // Room for a block of the sink's; nothing without a sink.
  Neighbors room_for_sink(Index block) const;
  Neighbors result_rows(const Neighbors& for_sink, Index begin, Index end) const;
  // Gives finished results to the sink, if there is one.
  void deliver(const Neighbors& found, Index first_query) const;
};

// By whichever way suits the index.
void run_nearest(const NearestRequest& search);

// Checks the request, embeds the queries and searches.
void search_to_sink(const IndexState& index, const RowSource& queries, Index k, const SearchOptions& options,
                    const Destination& destination);

// For a tree on the device. It searches as many queries at a time as the budget allows. On a GPU, while one block is
// searched the one before it comes down and the one after it goes up.
void search_in_blocks(const NearestRequest& search);

}  // namespace tandem
