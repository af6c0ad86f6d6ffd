#include "model/preprocess/labels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "tandem/core/internal/warning.h"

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
  return text;
}

std::string usual_spelling(const std::string& text) {
  // Digits stay as they are, since a code may have leading zeros or be too long for a double.
  if (text.find_first_not_of("0123456789") == std::string::npos) return text;
  const std::optional<double> number = finite_number(text);
  return number ? fmt::format("{}", *number + 0.0) : text;  // Adding zero turns -0 into 0.
}

// The labels for these spellings. 3 and 3.0 are surely one label, but 1.1 and 1.10 may be two sections or versions, so
// merging fractions gives a warning.
std::vector<std::string> labels_for(const std::set<std::string>& spellings, const std::string& source) {
  std::map<std::string, std::string> first_spellings;
  std::vector<std::string> labels;
  bool has_warned = false;
  for (const std::string& text : spellings) {
    const auto [first, is_new] = first_spellings.emplace(label_for(text), text);
    if (is_new) labels.push_back(first->first);
    if (is_new || first->first.find('.') == std::string::npos || std::exchange(has_warned, true)) continue;
    warn({Warning::Kind::data,
          fmt::format("{}: {} and {} are one number, and so one class; to keep them apart, put a letter before each",
                      source, in_quotes(first->second), in_quotes(text))});
  }
  return labels;
}

void require_one_column(const Table& column) {
  if (column.cols() == 1) return;
  fail<ShapeError>("{}: classifying takes one column of labels, not {}; for numbers, pass --task regress",
                   column.source(), column.cols());
}

}  // namespace

bool is_plain_integer(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  return text == "0" ||
         (!digits.empty() && digits[0] != '0' && digits.find_first_not_of("0123456789") == std::string_view::npos);
}

std::string label_for(const std::string& text) {
  // A negative integer that is too long for a double keeps its digits too.
  return text.size() > 16 && is_plain_integer(text) ? text : usual_spelling(text);
}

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
  std::vector<std::string> labels = all_gather_lists(cluster, labels_for(distinct, column.source()));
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
      const std::string text = label_at(column, row);
      auto found = positions.find(text);
      // Not label_for(), since files from before format version 4 hold long negative labels rounded.
      if (found == positions.end()) found = positions.find(usual_spelling(text));
      codes[row] = found == positions.end() ? unknown_label : found->second;
    }
  });
  return codes;
}

}  // namespace tandem
