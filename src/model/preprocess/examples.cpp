#include "model/preprocess/examples.h"

#include <numeric>

#include "core/names.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/preprocess/encoding.h"

namespace tandem {
namespace {

constexpr Names<Task, 2> task_names{"task", {"regress", "classify"}};
constexpr Names<Missing, 3> missing_names{"treatment of missing values", {"refuse", "drop", "fill"}};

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
  std::vector<Index> rows =
      complete_rows(missing == Missing::drop ? Table::join({examples.features, examples.targets}) : examples.targets);
  if (cluster.sum(std::ssize(rows)) == 0) fail<DataError>("{}: every row lacks a value", examples.features.source());
  return rows;
}

Examples without_missing(const Examples& examples, Missing missing, const Cluster& cluster) {
  if (missing == Missing::refuse) return examples;
  const std::vector<Index> rows = together(cluster, [&] { return rows_to_use(examples, missing, cluster); });
  return {examples.features.select_rows(rows), examples.targets.select_rows(rows)};
}

}  // namespace tandem
