#include "tandem/io/internal/plain_table.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>

#include "io/bytes/text.h"
#include "io/table.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

// Calls read(begin, end) for stretches of rows, between which the caller can stop the work.
template <class Read>
void in_stretches(const Table& table, const std::function<void()>& between_blocks, const Read& read) {
  const Index stretch = std::max<Index>(1, (Index{1} << 23) / std::max<Index>(1, table.cols()));
  for (Index begin = 0; begin < table.rows() && table.cols() > 0; begin += stretch) {
    if (begin > 0) between_blocks();
    read(begin, std::min(begin + stretch, table.rows()));
  }
}

Matrix room_for_numbers(const Table& table) {
  return {table.rows(), table.cols(), table.cols() > 0 ? table.dtype() : Dtype::float64, Device(), table.source()};
}

Matrix read_with_gaps(const Table& table, const std::function<void()>& between_blocks) {
  Matrix all = room_for_numbers(table);
  in_stretches(table, between_blocks, [&](Index begin, Index end) {
    all.copy_from(table.read_or_nan(begin, end).to(all.dtype()), {.at = begin});
  });
  return all;
}

Column written_texts(const Table& column) {
  Column result{.type = ColumnType::text, .texts = std::vector<std::string>(column.rows())};
  read_in_blocks(column, rows_per_task(column.file_cols()), [&](Index first, Index last) {
    CellReader reader(column, /*is_exact=*/true);
    for (Index row = first; row < last; ++row) {
      const Cell& cell = reader.read(row)[0];
      if (cell.kind != CellKind::null) result.texts[row] = is_utf8(cell.text) ? cell_text(cell) : column.text(row, 0);
    }
  });
  return result;
}

// Whether any value is 2^53 or more in magnitude, or not finite. Its exponent then carries into the sign's bit, a test
// that every processor's vectors can make.
bool has_large_magnitude(std::span<const double> values) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63, carry = sign - std::bit_cast<std::uint64_t>(0x1p53);
  std::uint64_t signs = 0;
  for (const double value : values) signs |= (std::bit_cast<std::uint64_t>(value) & ~sign) + carry;
  return (signs & sign) != 0;
}

// For each column, its first row whose number is so large that neighbouring integers are one double.
std::map<Index, Index> first_large_numbers(const Table& table, const Matrix& numbers) {
  const auto is_real = [&](Index col) { return storage_of(table).declared_type(col) == ColumnType::real; };
  std::map<Index, Index> firsts;
  if (numbers.dtype() != Dtype::float64 || std::ranges::all_of(table.file_columns(), is_real)) return firsts;
  const Index cols = numbers.cols();
  std::mutex mutex;
  parallel_blocks(numbers.rows(), rows_per_task(cols), [&](Index first, Index last) {
    const std::span values(host_data<double>(numbers) + first * cols, (last - first) * cols);
    const auto is_large = [](double value) { return std::abs(value) >= 0x1p53 && std::isfinite(value); };
    if (!has_large_magnitude(values)) return;
    for (Index col = 0; col < cols; ++col) {
      Index row = first;
      while (row < last && !is_large(values[(row - first) * cols + col])) ++row;
      if (row == last) continue;
      const std::scoped_lock lock(mutex);
      Index& known = firsts.try_emplace(col, row).first->second;
      known = std::min(known, row);
    }
  });
  return firsts;
}

// The column with every digit, if it holds whole numbers that doubles would change.
std::optional<Column> inexact_integers(const Table& column, Index large_row) {
  const CellKind kind = CellReader(column, /*is_exact=*/true).read(large_row)[0].kind;
  if (!is_among(kind, integer_kinds | kinds_of(CellKind::digits))) return std::nullopt;
  Column exact = std::move(read_columns(column)[0]);
  if (exact.type == ColumnType::text) return exact;
  const auto is_held = [&](std::int64_t bits) {
    const __int128 value = exact.is_unsigned ? __int128{static_cast<std::uint64_t>(bits)} : bits;
    return static_cast<__int128>(static_cast<double>(value)) == value;
  };
  if (exact.type != ColumnType::integer || std::ranges::all_of(exact.values.values<Index>(), is_held)) {
    return std::nullopt;
  }
  return exact;
}

struct FiniteNumbers {
  Matrix values;
  bool has_large = false;  // As has_large_magnitude() finds.
};

// Gives nothing if some cell is no finite number.
std::optional<FiniteNumbers> read_finite_numbers(const Table& table, const std::function<void()>& between_blocks) {
  try {
    // Wording the problems of a whole table takes passes over it, so most are found in its first rows.
    const Table start = table.slice(0, std::min(table.rows(), ceil_div(rows_per_task(table.file_cols()), 8)));
    if (start.rows() < table.rows()) start.read(0, start.rows());
    const Matrix all = room_for_numbers(table);
    std::atomic<bool> has_large = false;
    in_stretches(table, between_blocks, [&](Index begin, Index end) {
      read_numbers_in_blocks(table, begin, end, rows_per_task(table.file_cols()),
                             [&](Index first, Index, const Matrix& block) {
                               if (block.dtype() == Dtype::float64 && has_large_magnitude(block.values<double>()))
                                 has_large = true;
                               std::memcpy(host_bytes(all) + (begin + first) * all.cols() * size_of(all.dtype()),
                                           host_bytes(block), block.bytes());
                             });
    });
    return FiniteNumbers{all, has_large};
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace

PlainTable read_plain_table(const Table& given, const std::function<void()>& between_blocks) {
  PlainTable plain;
  std::vector<Index>& columns = plain.number_columns;
  std::vector<Index> text_columns;
  for (Index col = 0; col < given.cols(); ++col) {
    const bool is_text = storage_of(given).declared_type(given.file_columns()[col]) >= ColumnType::category;
    (is_text ? text_columns : columns).push_back(col);
  }
  const std::optional<FiniteNumbers> finite = read_finite_numbers(given.select_columns(columns), between_blocks);
  between_blocks();
  const Table table = finite ? given : given.loaded();
  if (!finite) {
    const std::vector<Index> undecided = std::exchange(columns, {});
    for (std::size_t i = 0; const Tally& tally : tally_columns(table.select_columns(undecided))) {
      (tally.holds_names() ? text_columns : columns).push_back(undecided[i++]);
    }
    Problems problems;
    find_number_problems(table.select_columns(columns), {.allows_missing = true}, problems);
    problems.throw_if_any(table.source());
  }
  const Table numeric = table.select_columns(columns);
  plain.numbers = finite ? finite->values : read_with_gaps(numeric, between_blocks);
  for (const Index col : text_columns) {
    between_blocks();
    plain.others[col] = written_texts(table.select_columns({col}));
  }
  if (finite && !finite->has_large) return plain;
  for (const auto& [at, row] : first_large_numbers(numeric, plain.numbers)) {
    between_blocks();
    if (std::optional<Column> exact = inexact_integers(given.select_columns({columns[at]}), row)) {
      plain.others[columns[at]] = *std::move(exact);
    }
  }
  return plain;
}

}  // namespace tandem
