#include "model/labels.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <unordered_map>

#include "cluster/collectives.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "io/text.h"

namespace tandem {
namespace {

constexpr Index task_rows = 4096;

std::optional<double> finite_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string label_at(const Table& column, Index row) {
  std::string text = column.text(row, 0);
  if (text.empty()) fail<DataError>("{}: the label is missing", column.locate(row, 0));
  // Digits stay as they are, since a code may have leading zeros or be too long for a double.
  if (text.find_first_not_of("0123456789") == std::string::npos) return text;
  const std::optional<double> number = finite_number(text);
  return number ? fmt::format("{}", *number + 0.0) : text;  // Adding zero turns -0 into 0.
}

void require_one_column(const Table& column) {
  if (column.cols() == 1) return;
  fail<ShapeError>("{}: classifying takes one column of labels, not {}; for numbers, pass --task regress",
                   column.source(), column.cols());
}

}  // namespace

std::vector<std::string> find_labels(const Table& column, const Cluster& cluster) {
  require_one_column(column);
  std::set<std::string> distinct;
  std::mutex mutex;
  parallel_blocks(column.rows(), task_rows, [&](Index begin, Index end) {
    std::set<std::string> found;
    for (Index row = begin; row < end; ++row) found.insert(label_at(column, row));
    const std::scoped_lock lock(mutex);
    distinct.merge(found);
  });
  std::vector<std::string> labels = gather_lists(cluster, std::vector(distinct.begin(), distinct.end()));
  const auto key = [](const std::string& label) {
    return std::pair<double, std::string_view>(finite_number(label).value_or(HUGE_VAL), label);
  };
  std::ranges::sort(labels, {}, key);
  labels.erase(std::ranges::unique(labels).begin(), labels.end());
  return labels;
}

std::vector<Index> encode_labels(const Table& column, const std::vector<std::string>& labels) {
  require_one_column(column);
  std::unordered_map<std::string, Index> positions;
  for (Index i = 0; i < std::ssize(labels); ++i) positions[labels[i]] = i;
  std::vector<Index> codes(column.rows());
  parallel_blocks(column.rows(), task_rows, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const auto found = positions.find(label_at(column, row));
      codes[row] = found == positions.end() ? unknown_label : found->second;
    }
  });
  return codes;
}

}  // namespace tandem
