#include "model/preprocess/examples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "core/names.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/examples.h"

namespace tandem {
namespace {

constexpr Names<Task, 2> task_names{"task", {"regress", "classify"}};
constexpr Names<Missing, 3> missing_names{"treatment of missing values", {"refuse", "drop", "fill"}};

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

std::string_view to_string(Task task) { return task_names[task]; }
Task parse_task(std::string_view name) { return task_names.parse(name); }
std::string_view to_string(Missing missing) { return missing_names[missing]; }
Missing parse_missing(std::string_view name) { return missing_names.parse(name); }

void check_examples(const Features& features, const Table& targets, const Cluster& cluster) {
  if (cluster.sum(features.rows()) == 0) fail<DataError>("{} has no rows", features.source());
  if (features.rows() != targets.rows()) {
    fail<ShapeError>("{} has {} of targets, but {} has {} of features", targets.source(),
                     counted(targets.rows(), "row"), features.source(), features.rows());
  }
}

std::vector<Index> rows_to_use(const Examples& examples, Missing missing, const Cluster& cluster) {
  if (missing == Missing::refuse) {
    std::vector<Index> all(examples.targets.rows());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  const Table needed = missing == Missing::drop ? Table::join({examples.features, examples.targets}) : examples.targets;
  std::vector<Index> rows = complete_rows(needed, cluster);
  if (cluster.sum(std::ssize(rows)) == 0) fail<DataError>("{}: every row lacks a value", examples.features.source());
  return rows;
}

Examples without_missing(const Examples& examples, Missing missing, const Cluster& cluster) {
  if (missing == Missing::refuse) return examples;
  const std::vector<Index> rows = together(cluster, [&] { return rows_to_use(examples, missing, cluster); });
  if (std::ssize(rows) == examples.targets.rows()) return examples;
  return {examples.features.select_rows(rows), examples.targets.select_rows(rows)};
}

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

Task guess_task(const Table& targets, bool are_called_labels, const Cluster& cluster) {
  if (!are_called_labels && targets.cols() > 1) return Task::regress;
  std::vector<double> numbers = targets.read_or_nan(0, targets.rows()).to_vector<double>();
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  const auto is_fraction = [](double value) { return value != std::floor(value); };
  if (!are_called_labels && cluster.sum(std::ranges::count_if(numbers, is_fraction)) > 0) return Task::regress;
  // Numbers that seldom repeat may be classes of a row or two each, or values to predict.
  const Index distinct = std::ssize(std::set(numbers.begin(), numbers.end()));
  if (cluster.sum(distinct > 10 && distinct > targets.rows() / 2 ? 1 : 0) < cluster.size()) return Task::classify;
  fail<DataError>("{}: most rows have a number of their own; pass --task regress or --task classify", targets.source());
}

}  // namespace tandem
