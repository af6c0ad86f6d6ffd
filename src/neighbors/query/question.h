#pragma once

// What is asked of the tree for each query. docs/architecture.md shows how to add a question.

#include <map>
#include <mutex>

#include "neighbors/query/ranges.h"
#include "tandem/neighbors/types.h"

namespace tandem {

// What a walk keeps of the rows that it meets. Each has a file of its name in cpu/collectors/ and gpu/collectors/.
enum class Collector : std::uint8_t {
  nearest,      // The least pairs of (key, row).
  count,        // How many rows are within the limit, or the sum of their values.
  bins,         // The same for each bin of keys.
  list,         // All of those rows with their keys, nearest first.
  label_range,  // The least label within the limit, and minus the greatest. Without any, both are no_label.
  // The last two are for one tree's own points, numbered by place, whose labels are their components.
  join,             // No answer. It unites the query's component with every other within the limit.
  nearest_outside,  // The place and the key of the least pair of (mutual reachability, row) in another component.
};

// The rows that a query leaves out, by its own number. The last two meet each pair within one table once.
enum class Skip : std::uint8_t {
  nothing,
  own_row,
  rows_up_to_own,
  places_up_to_own,  // A place is a position in the leaves. Whole nodes are passed over, but there must be one tree.
};

constexpr Index most_edges = tree_width;

constexpr Index no_label = Index{1} << 62;
constexpr Index never_enough = INT64_MAX;

// A whole number for each of an index's rows: a value to sum, or a label. Sums are exact, and so do not depend on the
// shape of a tree. A row with a negative label has none.
class PointValues {
 public:
  // On ranks, whether the values are of the rows that this rank gave, or of those that it holds.
  enum class Rows : std::uint8_t { given, held };

  // A column of int64 on the CPU. For sums, the sum of their magnitudes must fit too.
  explicit PointValues(Matrix by_row, Rows rows = Rows::given) : by_row_(std::move(by_row)), rows_(rows) {}

  Rows rows() const { return rows_; }
  const Matrix& by_row() const { return by_row_; }
  // The values as the collector reads them, on the tree's device. Labels come with their ranges (ranges.h). Values come
  // as the sum before each place and then the total, so that any node's sum is the difference of two. The result is kept
  // for the next call, which must be for the same collector. Any thread may ask.
  Matrix in_tree(const Tree& tree, Collector collector) const;
  static Index most_entries(const Tree& tree) { return entries_with_ranges(tree) + 1; }

 private:
  Matrix by_row_;
  Rows rows_;
  mutable std::mutex mutex_;
  mutable std::map<const Tree*, Matrix> in_trees_;
};

struct Question {
  Collector collector = Collector::nearest;
  Index width = 1;  // The entries in each query's answer, unless that is a list.
  Skip skip = Skip::nothing;
  // For bins: the greatest key of each, as a row on the CPU. The last is the queries' limit.
  Matrix edges = {};
  const PointValues* values = nullptr;  // Without them, each row counts as 1.
  // A count may stop once it has reached this. No value may then be negative.
  Index enough = never_enough;

  // Whether a query's limit falls as rows are found. Its nearest boxes, chunks and ranks are then asked first.
  bool narrows() const { return collector == Collector::nearest || collector == Collector::nearest_outside; }
  // Whether the answers of several trees are whole numbers, which reduce() combines entry by entry. Otherwise they are
  // rows with keys, and are merged in that order.
  bool is_reduced() const { return !narrows() && collector != Collector::list; }
  Index reduce(Index a, Index b) const { return collector == Collector::label_range ? std::min(a, b) : a + b; }
  // Each of `indices` in the answer of a tree without rows.
  double empty_entry() const { return collector == Collector::label_range ? double{no_label} : is_reduced() ? 0 : -1; }
  Matrix values_in(const Tree& tree) const { return values != nullptr ? values->in_tree(tree, collector) : Matrix(); }
  Index keys_per_query() const { return is_reduced() ? 0 : width; }
};

// A row for each query. An answer that is reduced is kept in `indices`, and has no `distances`.
using Answers = Neighbors;

inline Answers allocate_answers(const Question& question, Index queries, Dtype dtype, const Device& device) {
  return {Matrix(queries, question.width, Dtype::int64, device,
                 question.is_reduced() ? "the counts" : "the neighbours' rows"),
          Matrix(queries, question.keys_per_query(), dtype, device, "the neighbours' distances")};
}

inline std::size_t bytes_per_answer(const Question& question, Dtype dtype) {
  return question.width * sizeof(Index) + question.keys_per_query() * size_of(dtype);
}

}  // namespace tandem
