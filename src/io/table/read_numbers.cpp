// A table's rows as a matrix.

#include <atomic>
#include <cmath>
#include <mutex>

#include "core/dispatch.h"
#include "io/table.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

// Counting, unlike searching, is vectorised.
template <class T>
bool are_finite(std::span<T> values) {
  int faults = 0;
  for (const T value : values) faults |= std::abs(value) <= std::numeric_limits<T>::max() ? 0 : 1;
  return faults == 0;
}

// Reads blocks of a table's rows as numbers, and notes the kinds of cells that each column has.
class NumberReader {
 public:
  explicit NumberReader(const Table& table) : table_(table), storage_(storage_of(table)) {
    if (!storage_.is_text || storage_.is_sparse || table.rows() == 0) return;
    // The first row shows whether the quick way is of use, and lets every block be compared with one standard.
    CellReader first(table, /*is_exact=*/false);
    first.read(0);
    kinds_.resize(table.cols());
    for (Index col = 0; col < table.cols(); ++col) {
      kinds_[col] = kinds_of(first[col].kind);
      is_formatted_ |= !storage_.is_loaded && is_among(first[col].kind, number_kinds & ~plain_kinds);
    }
  }

  // Writes NaN for a cell that is no number, and returns whether all are finite.
  template <class T>
  bool read(Index first, Index last, T* out) {
    const std::vector<Index>& columns = table_.file_columns();
    const std::span values(out, (last - first) * columns.size());
    if (!is_formatted_) {
      storage_.read_block(file_rows_of(table_, first, last), columns, out);
      if (const MissingValues* missing = missing_values_of(table_)) missing->blank_out(values, columns);
      if (are_finite(values)) return has_plain_block_ = true;
      if (storage_.is_loaded || !may_hold_text()) return false;
    }
    std::vector<CellKinds> kinds(columns.size());
    CellReader reader(table_, /*is_exact=*/false);
    for (Index row = first; row < last; ++row) {
      reader.read(row);
      for (Index col = 0; col < table_.cols(); ++col) {
        *out++ = static_cast<T>(reader[col].number);
        kinds[col] |= kinds_of(reader[col].kind);
      }
    }
    const std::scoped_lock lock(mutex_);
    kinds_.resize(kinds.size());
    std::ranges::transform(kinds_, kinds, kinds_.begin(), std::bit_or());
    return are_finite(values);
  }

  bool has_incomparable_numbers() const {
    for (Index col = 0; col < std::ssize(kinds_); ++col) {
      const bool is_parsed = !storage_.is_loaded && holds_text(table_.file_columns()[col]);
      if (are_incomparable(kinds_[col] | (is_parsed && has_plain_block_ ? plain_kinds : 0))) return true;
    }
    return false;
  }

 private:
  bool holds_text(Index col) const {
    return storage_.declared_type(col).value_or(ColumnType::text) >= ColumnType::category;
  }

  bool may_hold_text() const {
    return std::ranges::any_of(table_.file_columns(), [&](Index col) { return holds_text(col); });
  }

  const Table& table_;
  const TableStorage& storage_;
  bool is_formatted_ = false;
  std::atomic<bool> has_plain_block_ = false;
  std::mutex mutex_;
  std::vector<CellKinds> kinds_;
};

// The rows from `begin` to `end` as they lie in the storage, if it has them as a matrix.
std::optional<Matrix> stored_rows(const Table& table, Index begin, Index end) {
  const std::optional<Matrix>& whole = storage_of(table).matrix;
  const bool is_as_stored =
      whole && row_list_of(table) == nullptr && missing_values_of(table) == nullptr && has_every_column(table);
  // A view of a mapped file could change in the caller's hands, after the last check.
  if (!is_as_stored || begin == end || !storage_of(table).mappings.empty()) return std::nullopt;
  return whole->slice(table.file_row(begin), table.file_row(end));
}

// A loaded table gives its numbers without their kinds, but knows those of each whole column.
bool is_loaded_with_incomparable_numbers(const Table& table) {
  const TableStorage& storage = storage_of(table);
  return storage.is_loaded && std::ranges::any_of(table.file_columns(), [&](Index col) {
           const Tally* tally = storage.known_tally({}, col);
           return tally != nullptr && are_incomparable(tally->kinds);
         });
}

// Reads the rows from `begin` to `end` in parallel blocks, each into room(first, last), and gives that to take(). A table
// that has its rows as a matrix needs no room.
template <class Room>
void read_finite_blocks(const Table& table, Index begin, Index end, Index block_rows, const Room& room,
                        const NumbersTaker& take) {
  const Table part = table.slice(begin, end);
  const std::optional<Matrix> stored = stored_rows(table, begin, end);
  std::atomic<bool> is_sound = true;
  const auto attempt = [&](const auto& step) {
    try {
      if (!step()) is_sound = false;
    } catch (const DataError&) {  // It is thrown again below, with the table's other problems.
      is_sound = false;
    }
  };
  std::optional<NumberReader> reader;
  attempt([&] {
    reader.emplace(table);
    return true;
  });
  read_in_blocks(part, block_rows, [&](Index first, Index last) {
    if (!is_sound || !reader) return;
    const Matrix block = stored ? stored->slice(first, last) : room(first, last);
    attempt([&] {
      return with_real_type(block.dtype(), [&]<class T>() {
        return stored ? are_finite(block.values<T>()) : reader->read(begin + first, begin + last, host_data<T>(block));
      });
    });
    release_rows(part, first, last);
    if (is_sound && take) take(first, last, block);
  });
  if (reader && reader->has_incomparable_numbers()) is_sound = false;
  if (!is_sound || is_loaded_with_incomparable_numbers(table)) require_numbers(table);
  if (!is_sound) fail<DataError>("{} has a value that is too large for {}", table.source(), to_string(table.dtype()));
}

}  // namespace

void read_numbers_in_blocks(const Table& table, Index begin, Index end, Index block_rows, const NumbersTaker& take) {
  const Dtype dtype = table.dtype();
  const auto room = [&](Index first, Index last) {
    return Matrix(last - first, table.cols(), dtype, Device(), table.source());
  };
  read_finite_blocks(table, begin, end, block_rows, room, take);
}

Matrix Table::read(Index begin, Index end) const {
  const Index count = slice(begin, end).rows();
  const std::optional<Matrix> stored = stored_rows(*this, begin, end);
  Matrix result = stored ? *stored : Matrix(count, cols(), dtype(), Device(), source());
  read_finite_blocks(*this, begin, end, rows_per_task(file_cols()),
                     [&](Index first, Index last) { return result.slice(first, last); }, {});
  return result;
}

Matrix Table::read_or_nan(Index begin, Index end) const {
  const Table part = slice(begin, end);
  Matrix result(part.rows(), cols(), Dtype::float64, Device(), source());
  NumberReader reader(part);
  read_in_blocks(part, rows_per_task(file_cols()), [&](Index first, Index last) {
    reader.read(first, last, host_data<double>(result) + first * cols());
  });
  return result;
}

}  // namespace tandem
