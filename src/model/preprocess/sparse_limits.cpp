#include "model/preprocess/sparse_limits.h"

#include "core/fail.h"

namespace tandem {
namespace {

void require_columns_in_use(const Table& features, const Cluster& cluster) {
  if (features.cols() <= 1 << 16) return;
  const std::optional<Index> own = features.stored_cells();
  const Index stated = cluster.sum(own.value_or(features.rows() * features.cols()));
  if (!own || 2 * stated >= features.cols()) return;
  fail<DataError>(
      "{} has {} columns but only {} values, and every row would be filled out with zeros; renumber its indices to "
      "those in use, or choose some with --columns",
      features.source(), features.cols(), stated);
}

}  // namespace

void require_dense_enough_to_train(const Table& features, const Cluster& cluster) {
  require_columns_in_use(features, cluster);
  const std::size_t bytes = features.rows() * features.cols() * sizeof(float);
  const auto has_room = [&](const Device& device) { return bytes <= device.info().memory_bytes; };
  if (has_room(Device()) || !features.stored_cells() || std::ranges::any_of(devices(), has_room)) return;
  fail<MemoryError>("{} does not fit in memory: with its zeros, {} x {} takes {}; choose some with --rows or --columns",
                    features.source(), features.rows(), features.cols(), describe_bytes(bytes));
}

void require_dense_enough_to_search(const Table& features, const Cluster& cluster) {
  if (cluster.sum(features.rows()) * features.cols() > Index{1} << 28) require_columns_in_use(features, cluster);
}

}  // namespace tandem
