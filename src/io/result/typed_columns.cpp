#include "io/result/typed_columns.h"

#include <ranges>
#include <set>

#include "core/dispatch.h"
#include "io/table.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

// Whether a list's different texts, such as the labels 1.1 and 1.10, are still different values in `typed`.
bool keeps_apart(const Column& typed, const std::vector<std::string>& texts) {
  if (typed.type == ColumnType::text || !typed.is_missing.empty()) return false;
  const auto count = []<class T>(const std::vector<T>& values) {
    return std::set(values.begin(), values.end()).size();
  };
  return count(texts) == (typed.type == ColumnType::real ? count(typed.values.to_vector<double>())
                                                         : count(typed.values.to_vector<Index>()));
}

Column typed_source(const Table& texts) {
  Column column = std::move(read_columns(texts)[0]);
  std::vector<std::string> cells;
  if (storage_of(texts).is_list) {
    for (Index row = 0; row < texts.rows(); ++row) cells.push_back(texts.text(row, 0));
    return keeps_apart(column, cells) ? column : Column{.type = ColumnType::text, .texts = std::move(cells)};
  }
  if (column.type != ColumnType::category) return column;
  for (Index row = 0; const Index code : column.values.values<Index>()) {
    cells.push_back(is_missing_at(column, row++) ? "" : column.texts[code]);
  }
  return {.type = ColumnType::text, .texts = std::move(cells), .is_missing = std::move(column.is_missing)};
}

void mark_missing(Column& column, Index row) {
  column.is_missing.resize(rows_of(column));
  column.is_missing[row] = 1;
  if (column.type != ColumnType::real) return;
  with_real_type(column.values.dtype(), [&]<class T>() { host_data<T>(column.values)[row] = static_cast<T>(NAN); });
}

void look_up(const Column& source, const Index* rows, Column& column) {
  for (Index i = 0, count = rows_of(column); i < count; ++i) {
    const bool is_missing = rows[i] < 0 || is_missing_at(source, rows[i]);
    if (column.type != ColumnType::text) {
      with_element_type(source.values.dtype(), [&]<class T>() {
        host_data<T>(column.values)[i] = is_missing ? 0 : host_data<T>(source.values)[rows[i]];
      });
    } else if (!is_missing) {
      column.texts[i] = source.texts[rows[i]];
    }
    if (is_missing) mark_missing(column, i);
  }
}

void copy_numbers(const Matrix& part, Index col, Column& column) {
  with_element_type(part.dtype(), [&]<class T>() {
    const T* const from = host_data<T>(part) + col;
    auto* const to = host_data<std::conditional_t<std::is_integral_v<T>, Index, T>>(column.values);
    for (Index row = 0; row < part.rows(); ++row) {
      to[row] = from[row * part.cols()];
      if (!std::isfinite(to[row])) mark_missing(column, row);
    }
  });
}

}  // namespace

std::vector<std::string> headings_of(const ResultPart& part, Index cols) {
  std::vector<std::string> headings = part.headings;
  for (Index col = std::ssize(headings); col < cols; ++col) {
    headings.push_back(cols == 1 ? part.name : fmt::format("{}_{}", part.name, col));
  }
  return headings;
}

std::vector<std::uint8_t> missing_rows(const Table& texts) {
  if (storage_of(texts).is_list) return {};
  const Tally tally = tally_columns(texts)[0];
  CellKinds missing = tally.missing_kinds() & ~kinds_of(CellKind::infinite);
  if (tally.declared >= ColumnType::category) missing &= ~kinds_of(CellKind::quoted_mark);
  if (!tally.has(missing)) return {};
  std::vector<std::uint8_t> flags(texts.rows());
  read_in_blocks(texts, rows_per_task(texts.file_cols()), [&](Index first, Index last) {
    CellReader reader(texts, /*is_exact=*/false);
    for (Index row = first; row < last; ++row) flags[row] = is_among(reader.read(row)[0].kind, missing) ? 1 : 0;
  });
  return flags;
}

TypedColumns::TypedColumns(const std::vector<ResultPart>& parts, std::span<const Matrix> first_block) {
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const std::optional<Table>& texts = parts[part].texts;
    const Dtype dtype = first_block[part].dtype();
    const Column numbers{.type = is_real(dtype) ? ColumnType::real : ColumnType::integer,
                         .values = Matrix(0, 1, is_real(dtype) ? dtype : Dtype::int64)};
    for (Index col = 0; const std::string& heading : headings_of(parts[part], first_block[part].cols())) {
      sources_.emplace_back(texts ? typed_source(*texts) : numbers).name = heading;
      places_.push_back({part, col++, texts.has_value()});
    }
  }
  std::set<std::string> taken;
  for (Column& column : std::views::reverse(sources_)) {
    while (!taken.insert(column.name).second) column.name += '_';
  }
}

std::vector<Column> TypedColumns::gather(std::span<const Matrix> block, Index begin, Index end) const {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const Column& source = sources_[i];
    Column& column = columns.emplace_back(Column{.name = source.name,
                                                 .type = source.type,
                                                 .is_unsigned = source.is_unsigned,
                                                 .time_kind = source.time_kind,
                                                 .ticks_per_second = source.ticks_per_second});
    if (source.type == ColumnType::text) {
      column.texts.resize(end - begin);
    } else {
      column.values = Matrix(end - begin, 1, source.values.dtype());
    }
    const Matrix part = block[places_[i].part].slice(begin, end);
    is_looked_up(i) ? look_up(source, host_data<Index>(part), column) : copy_numbers(part, places_[i].col, column);
  }
  return columns;
}

}  // namespace tandem
