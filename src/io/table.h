#pragma once

#include <string>
#include <vector>

#include "core/threads.h"
#include "io/storage/storage.h"
#include "io/table/missing_values.h"
#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

// How the library reads a table's cells, and finds what is wrong with them.

namespace tandem {

// The file's rows for this view's rows from `first` to `last`.
inline FileRows file_rows_of(const Table& table, Index first, Index last) {
  if (first == last) return {};
  const Index* const list = row_list_of(table);
  return list != nullptr ? FileRows{list + first, 0, last - first}
                         : FileRows{nullptr, table.file_row(first), last - first};
}

// Whether two views differ only in their columns.
inline bool share_rows(const Table& a, const Table& b) {
  return &storage_of(a) == &storage_of(b) && missing_values_of(a) == missing_values_of(b) &&
         file_rows_of(a, 0, a.rows()) == file_rows_of(b, 0, b.rows());
}

inline bool has_every_column(const Table& table) {
  const std::vector<Index>& columns = table.file_columns();
  return table.cols() == table.file_cols() &&
         std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end();
}

// Calls body(first, last) in parallel for blocks of rows, and checks before and after that no mapped file has changed.
template <class Body>
void read_in_blocks(const Table& table, Index block_rows, const Body& body) {
  while_unchanged([&] { table.require_unchanged(); }, [&] { parallel_blocks(table.rows(), block_rows, body); });
}

// Tells a mapped file that these rows have been read, and need not stay in memory.
inline void release_rows(const Table& table, Index first, Index last) {
  if (row_list_of(table) == nullptr) storage_of(table).release(table.file_row(first), table.file_row(last - 1));
}

inline void read_row_cells(const Table& table, Index row, CellRow& out) {
  storage_of(table).require_no_lost_pages();
  storage_of(table).read_cells(table.file_row(row), out);
  if (const MissingValues* missing = missing_values_of(table)) {
    for (const Index col : out.columns) missing->blank_out(out.cells[col], col);
  }
}

// One task's view of a table's cells, a row at a time.
class CellReader {
 public:
  CellReader(const Table& table, bool is_exact)
      : table_(table), row_(table.file_cols(), table.file_columns(), is_exact) {}

  // Makes the cells of `row` those that operator[] gives. Their texts last until the next call.
  const CellReader& read(Index row) {
    read_row_cells(table_, row, row_);
    return *this;
  }

  const Cell& operator[](Index col) const { return row_.cells[row_.columns[col]]; }

  // Whether a cell's text lies in the table itself, and so outlasts its row.
  bool is_lasting(Index col) const {
    const auto kept = row_.kept.find(row_.columns[col]);
    return kept == row_.kept.end() || kept->second.data() != (*this)[col].text.data();
  }

 private:
  const Table& table_;
  CellRow row_;
};

// Table::read() for a caller that needs each block only once, while it is in the cache. take(first, last, numbers) runs in
// parallel, with rows that count from `begin`.
using NumbersTaker = std::function<void(Index, Index, const Matrix&)>;
void read_numbers_in_blocks(const Table& table, Index begin, Index end, Index block_rows, const NumbersTaker& take);

// A tally of each column. It is collective, and covers the rows of all ranks.
std::vector<Tally> tally_columns(const Table& own, const Cluster& cluster = {});

// What keeps a table from being used, gathered so that the user learns of it all in one run.
class Problems {
 public:
  // `sentence` starts with the place, as Table::locate() gives it, and ends with the remedy.
  void add(std::string sentence, bool is_shape = false);
  bool empty() const { return sentences_.empty(); }
  // Throws a DataError with a line for each problem. It is a ShapeError if the first is one of shape.
  void throw_if_any(const std::string& source) const;

 private:
  std::vector<std::string> sentences_;
  bool is_shape_ = false;
};

// What the user of a table can do about the cells that are not numbers.
struct NumberRules {
  bool allows_missing = false;
  std::string_view missing_remedy = {};  // Such as "; pass --missing drop".
  bool may_be_categories = false;        // Whether to advise that for a column with text.
};

// Adds the problems of reading every column as numbers: one for each column and kind of fault, and one for lines that
// cannot be split into the columns.
void find_number_problems(const Table& table, const NumberRules& rules, Problems& problems);

// Throws the problems of reading every column as numbers, if there are any.
void require_numbers(const Table& table);

// "", or ", as in 3 more rows".
std::string as_in_more_rows(Index rows);

}  // namespace tandem
