#include "model/preprocess/encoding.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/preprocess/labels.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/choose.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

// Whether a cell that holds no finite number is missing, rather than text.
bool is_missing(const Table& table, Index row, Index col) { return is_missing_cell(table.text(row, col)); }

// Whether missing values and unknown categories are allowed, and the advice in the error if they are not.
struct GapPolicy {
  bool are_allowed = false;
  std::string_view advice;
};

// Throws DataError for a cell that holds no finite number, unless the cell is missing and gaps are allowed.
void require_allowed_gap(const Table& table, Index row, Index col, const GapPolicy& gaps) {
  if (gaps.are_allowed && is_missing(table, row, col)) return;
  try {
    table.select_columns({col}).read(row, row + 1);
  } catch (const DataError& error) {
    fail<DataError>("{}{}", error.what(), is_missing(table, row, col) ? gaps.advice : "");
  }
}

// A number in the first row spares the pass over the column.
bool is_wholly_text(const Table& features, const Matrix& first_row, Index col, const Cluster& cluster) {
  if (std::isfinite(first_row.values<double>()[col])) return false;
  const ColumnSummary column = summarize_all(features.select_columns({col}), cluster)[0];
  return column.numbers == 0 && column.texts > 0;
}

std::vector<std::string> categories_in(const Table& column, bool was_named, const Cluster& cluster) {
  const Table present = column.select_rows(complete_rows(column));
  std::vector<std::string> categories = find_labels(present, cluster);
  const Index rows = cluster.sum(column.rows());
  const Index count = std::ssize(categories);
  if (present.rows() > 0 && (count > 10'000 || (!was_named && count > 20 && count > rows / 2))) {
    fail<DataError>(
        "{}: {} is not a number, and the column has too many values ({}) to be categories; to leave it out, pass "
        "--ignore {}",
        present.locate(0, 0), in_quotes(present.text(0, 0)), count, column.file_columns()[0]);
  }
  return categories;
}

// Writes a column's one-hot inputs. A row without a known category gets NaN in all of them.
void write_one_hot(const Table& column, const std::vector<std::string>& categories, const GapPolicy& gaps,
                   double* inputs, Index stride) {
  const std::vector<Index> present = complete_rows(column);
  const std::vector<Index> codes = encode_labels(column.select_rows(present), categories);
  for (Index row = 0, at = 0; row < column.rows(); ++row, inputs += stride) {
    const bool is_present = at < std::ssize(present) && present[at] == row;
    const Index code = is_present ? codes[at++] : unknown_label;
    if (!is_present) require_allowed_gap(column, row, 0, gaps);
    if (code == unknown_label && !gaps.are_allowed) {
      fail<DataError>("{}: no training row has the category {}{}", column.locate(row, 0),
                      in_quotes(column.text(row, 0)), gaps.advice);
    }
    std::fill_n(inputs, categories.size(), code == unknown_label ? NAN : 0);
    if (code != unknown_label) inputs[code] = 1;
  }
}

Matrix inputs_with_gaps(const Table& features, const Encoding& encoding, bool may_be_missing) {
  const GapPolicy gaps{may_be_missing, encoding.can_fill ? "; to allow that, train with --missing fill" : ""};
  const std::vector<Index> first = encoding.first_inputs(features.cols());
  Matrix inputs(features.rows(), first.back(), Dtype::float64, Device(), features.source());
  double* const all = inputs.values<double>().data();
  parallel_blocks(features.rows(), rows_per_task(features.cols()), [&](Index begin, Index end) {
    const Matrix block = features.read_or_nan(begin, end);
    const double* value = block.values<double>().data();
    for (Index row = begin; row < end; ++row) {
      for (Index col = 0; col < features.cols(); ++col, ++value) {
        if (!std::isfinite(*value) && !encoding.is_category(col)) require_allowed_gap(features, row, col, gaps);
        all[row * inputs.cols() + first[col]] = *value;
      }
    }
  });
  for (Index col = 0; col < features.cols() && features.rows() > 0; ++col) {
    if (!encoding.is_category(col)) continue;
    write_one_hot(features.select_columns({col}), encoding.categories[col], gaps, all + first[col], inputs.cols());
  }
  return inputs;
}

// The count of missing cells in each row.
std::vector<Index> missing_by_row(const Table& table) {
  std::vector<Index> counts(table.rows());
  parallel_blocks(table.rows(), rows_per_task(table.file_cols()), [&](Index begin, Index end) {
    const Matrix block = table.read_or_nan(begin, end);
    const std::span<const double> values = block.values<double>();
    for (Index at = 0; at < block.size(); ++at) {
      const Index row = begin + at / table.cols();
      if (!std::isfinite(values[at]) && is_missing(table, row, at % table.cols())) ++counts[row];
    }
  });
  return counts;
}

}  // namespace

Index count_missing(const Table& table) {
  const std::vector<Index> counts = missing_by_row(table);
  return std::accumulate(counts.begin(), counts.end(), Index{0});
}

std::vector<Index> Encoding::first_inputs(Index features) const {
  std::vector<Index> first = {0};
  for (Index col = 0; col < features; ++col)
    first.push_back(first.back() + (is_category(col) ? std::ssize(categories[col]) : 1));
  return first;
}

Matrix Encoding::with_gaps(const Table& features) const { return inputs_with_gaps(features, *this, true); }

Table Encoding::apply(const Table& features) const {
  if (is_plain()) return features;
  const Matrix inputs = inputs_with_gaps(features, *this, !fills.empty());
  const std::span<double> values = inputs.values<double>();
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!std::isfinite(values[at])) values[at] = fills[at % fills.size()];
  }
  return Table(inputs);
}

void Encoding::leave_categories_undivided(Scaling& scaling) const {
  const std::vector<Index> first = first_inputs(std::ssize(categories));
  for (Index col = 0; col < std::ssize(categories); ++col) {
    if (is_category(col)) std::fill_n(&scaling.divisors[first[col]], categories[col].size(), 1);
  }
}

Encoding named_categories(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster) {
  Encoding encoding{.can_fill = false};
  for (const Index col : find_columns(features, categorical)) {
    encoding.categories.resize(features.cols());
    encoding.categories[col] = categories_in(features.select_columns({col}), true, cluster);
  }
  return encoding;
}

Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, const Cluster& cluster) {
  Encoding encoding;
  const std::vector<Index> named = find_columns(features, categorical);
  const Matrix first_row = all_gather_rows(cluster, features.read_or_nan(0, std::min<Index>(1, features.rows())));
  for (Index col = 0; col < features.cols(); ++col) {
    const bool was_named = std::ranges::count(named, col) > 0;
    if (!was_named && !is_wholly_text(features, first_row, col, cluster)) continue;
    encoding.categories.resize(features.cols());
    encoding.categories[col] = categories_in(features.select_columns({col}), was_named, cluster);
  }
  return encoding;
}

void warn_of_unknown_categories(const Table& features, const Encoding& encoding) {
  for (Index col = 0; col < features.cols(); ++col) {
    if (!encoding.is_category(col)) continue;
    const Table column = features.select_columns({col});
    const Table present = column.select_rows(complete_rows(column));
    const std::vector<Index> codes = encode_labels(present, encoding.categories[col]);
    const Index row = std::ranges::find(codes, unknown_label) - codes.begin();
    if (row == present.rows()) continue;
    warn({Warning::Kind::data,
          fmt::format("{}: the category {} counts as missing, since the model's first rows did not have it",
                      present.locate(row, 0), in_quotes(present.text(row, 0)))});
  }
}

}  // namespace tandem
