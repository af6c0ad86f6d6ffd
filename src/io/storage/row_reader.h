#pragma once

#include <algorithm>
#include <vector>

#include "core/mapped_file.h"
#include "core/threads.h"
#include "io/storage/storage.h"

// How a table's methods read the rows of its storage, which may be sparse or mapped.

namespace tandem {

// Call this before each row. Lost pages read as zeros, so the search for a line's end would run to the end of the file.
inline void require_no_lost_pages(const TableStorage& storage) {
  for (const MappedFile* file : storage.mappings) {
    if (file->has_lost_pages()) file->require_unchanged();
  }
}

// Calls body(first, last) in parallel for blocks of rows, and checks before and after that no mapped file has changed.
template <class Body>
void read_in_blocks(const TableStorage& storage, Index rows, Index block_rows, const Body& body) {
  while_unchanged([&] { storage.require_unchanged(); }, [&] { parallel_blocks(rows, block_rows, body); });
}

// Whether the columns can be found among a row's stored cells, in time that does not grow with the file's width.
inline bool is_read_sparsely(const TableStorage& storage, const std::vector<Index>& columns) {
  return storage.is_sparse && std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
}

// Calls take(position in `columns`, value) for a sparse row's stored cells. `columns` must rise.
template <class Take>
void for_each_stored(const TableStorage& storage, const std::vector<Index>& columns, Index row, const Take& take) {
  const bool has_all = std::ssize(columns) == storage.cols;
  storage.read_stored(row, [&](Index col, double value) {
    const auto found = has_all ? columns.begin() + col : std::ranges::lower_bound(columns, col);
    if (found != columns.end() && *found == col) take(found - columns.begin(), value);
  });
}

// One task's view of the chosen columns, a row at a time.
class RowReader {
 public:
  RowReader(const TableStorage& storage, const std::vector<Index>& columns)
      : storage_(storage), columns_(columns), is_sparse_(is_read_sparsely(storage, columns)) {
    if (is_sparse_) return;
    wanted_.resize(storage.cols);
    values_.resize(storage.cols);
    for (const Index col : columns) wanted_[col] = 1;
  }

  // Writes a value for each chosen column.
  template <class T>
  void read(Index file_row, T* out) {
    require_no_lost_pages(storage_);
    if (is_sparse_) {
      std::fill_n(out, columns_.size(), 0);
      for_each_stored(storage_, columns_, file_row, [&](Index at, double value) { out[at] = static_cast<T>(value); });
      return;
    }
    storage_.read_numbers(file_row, wanted_, values_.data());
    for (const Index col : columns_) *out++ = static_cast<T>(values_[col]);
  }

  // The row's text, indexed by the file's columns. Not for a file that is read sparsely.
  const std::string* texts(Index file_row) {
    texts_.resize(storage_.cols);
    storage_.read_texts(file_row, wanted_, texts_.data());
    return texts_.data();
  }

 private:
  const TableStorage& storage_;
  const std::vector<Index>& columns_;
  bool is_sparse_;
  std::vector<std::uint8_t> wanted_;
  std::vector<double> values_;
  std::vector<std::string> texts_;
};

}  // namespace tandem
