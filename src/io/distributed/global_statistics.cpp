#include "io/distributed/global_statistics.h"

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "tandem/io/internal/table.h"

namespace tandem {

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster) {
  std::vector<ColumnSummary> total(own.cols());
  for (const std::vector<ColumnSummary>& part : all_gather(cluster, own.summarize())) {
    for (Index col = 0; col < own.cols(); ++col) merge(total[col], part[col]);
  }
  return total;
}

void require_same_columns(const Table& own, const Cluster& cluster) {
  if (cluster.size() == 1) return;
  const std::vector<std::string> own_names = own.names();
  const auto [source, cols, names] = broadcast(cluster, std::tuple(own.source(), own.cols(), own_names));
  if (cols != own.cols()) {
    fail<ShapeError>("{} has {}, but {} on rank 0 has {}", own.source(), counted(own.cols(), "column"), source, cols);
  }
  if (names.size() != own_names.size()) {
    fail<DataError>("of {} and {} on rank 0, only one has names for its columns", own.source(), source);
  }
  if (const auto [first, ours] = std::ranges::mismatch(names, own_names); first != names.end()) {
    fail<DataError>("{} has the column {} where {} on rank 0 has {}", own.source(), in_quotes(*ours), source,
                    in_quotes(*first));
  }
}

}  // namespace tandem
