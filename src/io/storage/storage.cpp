#include "io/storage/storage.h"

#include "core/dispatch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

bool is_run(const std::vector<Index>& columns) {
  return !columns.empty() &&
         std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end();
}

}  // namespace

void TableStorage::read_block(const FileRows& range, const std::vector<Index>& columns, NumberBlock out) const {
  if (is_read_sparsely(columns)) {
    std::visit(
        [&]<class T>(T* to) {
          std::fill_n(to, range.count * columns.size(), 0);
          for (Index i = 0; i < range.count; ++i, to += columns.size()) {
            require_no_lost_pages();
            for_each_stored(columns, range[i], [&](Index at, double value) { to[at] = static_cast<T>(value); });
          }
        },
        out);
    return;
  }
  std::vector<std::uint8_t> wanted(cols);
  for (const Index col : columns) wanted[col] = 1;
  if (double* const* const to = std::get_if<double*>(&out);
      to != nullptr && std::ssize(columns) == cols && is_run(columns)) {
    for (Index i = 0; i < range.count; ++i) {
      require_no_lost_pages();
      read_numbers(range[i], wanted, *to + i * cols);
    }
    return;
  }
  std::vector<double> values(cols);
  std::visit(
      [&]<class T>(T* to) {
        for (Index i = 0; i < range.count; ++i) {
          require_no_lost_pages();
          read_numbers(range[i], wanted, values.data());
          for (const Index col : columns) *to++ = static_cast<T>(values[col]);
        }
      },
      out);
}

void TableStorage::read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const {
  std::fill_n(values, cols, is_sparse ? 0 : not_a_number);
  read_stored(row, [&](Index col, double value) { values[col] = value; });
}

void TableStorage::read_cells(Index row, CellRow& out) const {
  if (is_sparse) {
    for (const Index col : out.columns) out.cells[col] = real_cell(0);
    read_stored(row, [&](Index col, double value) { out.cells[col] = real_cell(value); });
    return;
  }
  for (const Index col : out.columns) out.cells[col] = parse_cell(out.keep(col, read_text(row, col)));
}

void gather_block(const Matrix& values, const FileRows& range, const std::vector<Index>& columns, NumberBlock out) {
  const Index width = std::ssize(columns);
  const Index stride = values.cols();
  const bool is_one_run = is_run(columns);
  with_real_type(values.dtype(), [&]<class From>() {
    const From* const all = host_data<From>(values);
    std::visit(
        [&]<class To>(To* to) {
          for (Index i = 0; i < range.count; ++i, to += width) {
            const From* const from = all + range[i] * stride;
            if (is_one_run) {
              for (Index at = 0, first = columns[0]; at < width; ++at) to[at] = static_cast<To>(from[first + at]);
            } else {
              for (Index at = 0; at < width; ++at) to[at] = static_cast<To>(from[columns[at]]);
            }
          }
        },
        out);
  });
}

CellRow::CellRow(Index file_cols, std::vector<Index> chosen, bool is_exact)
    : columns(std::move(chosen)), wanted(file_cols), cells(file_cols), is_exact(is_exact) {
  for (const Index col : columns) wanted[col] = 1;
}

}  // namespace tandem
