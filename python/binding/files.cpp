#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include <utility>

#include "binding.h"
#include "tandem/io/nerv.h"
#include "tandem/io/table.h"

namespace tandem::python {
namespace {

using TextColumns = std::vector<std::pair<Index, std::vector<std::string>>>;

// Reads all rows with the method `read`, a block at a time so that Ctrl-C is seen.
Matrix read_interruptibly(const Table& table, Matrix (Table::*read)(Index, Index) const) {
  const Index block = std::max<Index>(1, (Index{1} << 23) / std::max<Index>(1, table.cols()));
  Matrix first = (table.*read)(0, std::min(block, table.rows()));
  if (table.rows() <= block) return first;
  Matrix all(table.rows(), table.cols(), first.dtype(), Device(), table.source());
  all.copy_from(std::exchange(first, {}), {.at = 0});
  for (Index begin = block; begin < table.rows(); begin += block) {
    if (const nb::gil_scoped_acquire gil; PyErr_CheckSignals() != 0) throw nb::python_error();
    all.copy_from((table.*read)(begin, std::min(begin + block, table.rows())), {.at = begin});
  }
  return all;
}

// Returns the numbers, with NaN for the other cells; the columns that are wholly text; and the columns' names.
std::tuple<Matrix, TextColumns, std::vector<std::string>> read_cells(const Table& table) {
  try {
    return {read_interruptibly(table, &Table::read), {}, table.names()};
  } catch (const DataError&) {
    TextColumns texts;
    const Matrix numbers = read_interruptibly(table, &Table::read_or_nan);
    const std::vector<ColumnSummary> summaries = table.summarize();
    for (Index col = 0; col < table.cols(); ++col) {
      if (summaries[col].texts == 0) continue;
      const Table column = table.select_columns({col});
      std::vector<std::string>& cells = texts.emplace_back(col, 0).second;
      for (Index row = 0; row < table.rows(); ++row) {
        if (summaries[col].numbers == 0) {
          cells.push_back(table.text(row, col));
        } else if (std::isnan(numbers.at(row, col)) && column.slice(row, row + 1).summarize()[0].texts > 0) {
          column.read(row, row + 1);  // Throws, naming the cell of text among numbers.
        }
      }
    }
    table.require_unchanged();
    return {numbers.to(table.dtype()), std::move(texts), table.names()};
  }
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def(
      "read_array",
      [](const std::filesystem::path& path, std::string encoding, std::optional<char> delimiter,
         std::optional<char> decimal, std::optional<bool> header) {
        return read_cells(read_table(path, {std::move(encoding), delimiter, decimal, header}));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), WithoutGil());
  module.def("write_nerv_matrix", &write_nerv_matrix, WithoutGil());
  module.def("write_nerv_chunks", &write_nerv_chunks, WithoutGil());
}

}  // namespace tandem::python
