#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include <utility>

#include "binding.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/plain_table.h"
#include "tandem/io/internal/table.h"
#include "tandem/io/nerv.h"

namespace tandem::python {
namespace {

void stop_for_signals() {
  if (const nb::gil_scoped_acquire gil; PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def(
      "open_table",
      [](const std::filesystem::path& path, std::string encoding, std::optional<char> delimiter,
         std::optional<char> decimal, std::optional<bool> header, const std::optional<std::string>& date_order,
         Index skip_lines, std::vector<std::string> missing_values, std::vector<std::string> names) {
        Table table =
            read_table(path, {.encoding = std::move(encoding),
                              .delimiter = delimiter,
                              .decimal = decimal,
                              .header = header,
                              .date_order = date_order ? std::optional(parse_date_order(*date_order)) : std::nullopt,
                              .skip_lines = skip_lines,
                              .names = std::move(names),
                              .missing_values = std::move(missing_values)});
        for (const std::string& value : table.missing_values()) {
          const std::string column = value.substr(0, value.rfind('='));
          if (column != value && !has_file_column(table, column))
            throw OptionError("missing_values: there is no column '" + column + "'");
        }
        for (const std::string& note : table.notes()) warn({Warning::Kind::data, table.source() + ": " + note});
        return table;
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(),
      nb::arg(), nb::arg(), WithoutGil());
  module.def(
      "read_plain_table",
      [](const Table& table) {
        auto [numbers, number_columns, others] = read_plain_table(table, stop_for_signals);
        return std::tuple(std::move(numbers), std::move(number_columns), std::move(others));
      },
      WithoutGil());
  module.def("write_nerv_matrix", &write_nerv_matrix, WithoutGil());
  module.def("write_nerv_chunks", &write_nerv_chunks, WithoutGil());
}

}  // namespace tandem::python
