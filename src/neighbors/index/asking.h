#pragma once

// The way into an index for every question: it checks the queries, and makes them points at the index's scale.

#include "neighbors/execute/executor.h"
#include "neighbors/index/placement.h"

namespace tandem {

// Queries that are ready for an executor.
struct Asked {
  const IndexState& index;  // The one that was asked, or a copy of it that suits the queries.
  const ScaledRows& points;
  bool are_own_rows;

  SearchRequest request(Question question, std::optional<double> radius, const ProgressCallback& progress) const {
    return {index, points, std::move(question), radius, progress, {}, are_own_rows};
  }
  // Whether each query is sure to be at key 0 from its own row. A row of zeros has no direction, and is not.
  bool finds_itself() const { return are_own_rows && !index.embedding.compares_directions(); }
  // Where the executor can leave results that are wanted on `wanted`: there, or else on the CPU.
  Device device_for_results(const Device& wanted) const {
    return index.is_device_resident() && index.device == wanted ? wanted : Device();
  }
};

inline Skip skip_for(const SearchOptions& options) { return options.exclude_own_row ? Skip::own_row : Skip::nothing; }

// Calls `body`, together with any other ranks. If the index's power of two does not suit the queries, `body` throws
// OutOfScale and runs again on a rescaled copy. Under "auto" the `workload` chooses the device, and `body` runs again
// on the CPU if a GPU fails. A call without a workload runs at the index's home.
void ask(const IndexState& index, const RowSource& queries, const SearchOptions& options,
         const std::optional<Workload>& workload, const std::function<void(const Asked&)>& body);

// The points of an index as queries, which ask() takes as they are. Collective.
std::unique_ptr<RowSource> own_rows_of(SharedIndex index);
// Some of those points, for an index that is not split among ranks.
std::unique_ptr<RowSource> own_rows_of(SharedIndex index, const std::vector<Index>& rows);

// ask() for work among an index's own rows that costs about as much as finding the k nearest to each. The work reads the
// leaves itself, and not Asked::points, so no copy of the rows is made unless they need another scale.
void ask_about_own_rows(const IndexState& index, Index k, const ProgressCallback& progress,
                        const std::function<void(const Asked&)>& body);

// Throws on every rank unless `device` is the CPU or one of the index's. `what` is like "the queries are".
void require_result_device(const IndexState& index, const Device& device, std::string_view what);

}  // namespace tandem
