#pragma once

// The three questions that an index answers (nearest, count and list), and the interface of whatever runs them.

#include "neighbors/execute/state.h"

namespace tandem {

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device);

inline Neighbors slice(const Neighbors& found, Index begin, Index end) {
  return {found.indices.slice(begin, end), found.distances.slice(begin, end)};
}

// The matrix itself if it is on `device` already, under whatever budget, and otherwise a copy there.
inline Matrix moved_to(const Matrix& matrix, const Device& device) {
  return matrix.device() == device ? matrix : matrix.to(device);
}

// Results go to the sink if there is one, and otherwise to `whole`, on the CPU or the index's device.
struct Destination {
  Neighbors whole = {};
  std::function<void(Index first_query, const Neighbors&)> sink = {};
  // A sink that reduces the neighbours may take them on the device, where it needs `spare_bytes` for each query.
  bool stays_on_device = false;
  Index spare_bytes = 0;
};

// What a search needs to know if its queries were taken out of a larger search. The columns are on the CPU, or empty.
struct QueryOrigin {
  Matrix own_rows = {};     // int32: the row that exclude_own_row leaves out, if not the query's own number.
  Matrix limits = {};       // The greatest key that is still of use to each query.
  bool keeps_keys = false;  // Whether to return keys, which merge exactly, in place of distances.

  QueryOrigin part(Index begin, Index end, bool needs_own_rows) const;
  // Writes the row that query first + numbers[i] leaves out to out[i].
  void find_own_rows(Index first, std::span<const std::int32_t> numbers, const Matrix& out) const;
};

struct SearchRequest {
  const IndexState& index;
  const RowSource& queries;  // Checked, embedded and scaled, as the index's points are.
  const SearchOptions& options;
  QueryOrigin origin = {};
};

struct NearestRequest : SearchRequest {
  Index k;
  const Destination& destination;

  // Room for the results of `count` queries on their way to the sink. It is empty without a sink.
  Neighbors room_for_sink(Index count) const;
  // Where the results of queries [begin, end) are written: in `for_sink`, or in the destination itself.
  Neighbors result_rows(const Neighbors& for_sink, Index begin, Index end) const;
  // Gives finished results to the sink, if there is one.
  void deliver(const Neighbors& found, Index first_query) const;
};

struct RadiusRequest : SearchRequest {
  double radius;
};

using TakeLists = std::function<void(Index first_query, const NeighborLists&)>;

// One way of running searches: on one device, out of core, on several devices or on ranks. An index gets its executor
// when it is built. Several devices and ranks hand parts of a request to inner indexes, so no executor names another.
struct SearchExecutor {
  void (*nearest)(const NearestRequest&);
  std::vector<Index> (*count)(const RadiusRequest&);
  void (*list)(const RadiusRequest&, std::span<const Index> counts, const TakeLists&);
};

inline void run_nearest(const NearestRequest& request) { request.index.executor->nearest(request); }
inline std::vector<Index> run_count(const RadiusRequest& request) { return request.index.executor->count(request); }

// The bytes that the queries before a given one take, with their results. Executors size their blocks by it.
using BytesBefore = std::function<Index(Index query)>;
BytesBefore bytes_of_queries(const IndexState& index, Index k);
// The end of a block of about `bytes` that starts at `begin`. It is at most `last`.
Index end_of_block(const BytesBefore& bytes_before, Index begin, Index last, Index bytes);

}  // namespace tandem
