// Tables and their columns, and the exchange of both through Arrow's PyCapsule interface.

#include "tables.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "tandem/core/internal/printable.h"
#include "tandem/io/arrow.h"
#include "tandem/io/internal/frames.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/declared_units.h"

namespace tandem::python {
namespace {

using Pixels = nb::ndarray<const std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using StreamHandle = ArrowHandle<ArrowArrayStream>;

constexpr const char* stream_capsule_name = "arrow_array_stream";

void bind_table(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def(nb::init<const Matrix&, std::vector<std::string>>(), WithoutGil())
      .def(nb::init<std::vector<std::string>, const std::string&>())
      .def_prop_ro("rows", &Table::rows)
      .def_prop_ro("cols", &Table::cols)
      .def_prop_ro("names", &Table::names)
      .def_prop_ro("units",
                   [](const Table& table) {
                     std::vector<std::string> units = column_units(table);
                     for (std::string& unit : units) unit = printable_message(usual_spelling(unit));
                     return units;
                   })
      .def_prop_ro("dtype", [](const Table& table) { return to_string(table.dtype()); })
      .def_prop_ro("types",
                   [](const Table& table) {
                     const nb::gil_scoped_release released;
                     std::vector<std::string_view> names;
                     for (const ColumnType type : column_types(table)) names.push_back(to_string(type));
                     return names;
                   })
      .def_prop_ro("stored_cells",
                   [](const Table& table) {
                     const nb::gil_scoped_release released;
                     return table.stored_cells();
                   })
      .def(
          "read", [](const Table& table) { return table.read(0, table.rows()); }, WithoutGil())
      .def(
          "read_or_nan", [](const Table& table) { return table.read_or_nan(0, table.rows()); }, WithoutGil())
      .def("read_columns", read_columns, WithoutGil())
      .def("select_columns", &Table::select_columns)
      .def(
          "select_rows",
          [](const Table& table, const Matrix& rows) { return table.select_rows(rows.to_vector<Index>()); },
          WithoutGil())
      .def("select_rows", &Table::select_rows)
      .def_static("join", &Table::join)
      .def_static("of_bytes",
                  [](const Pixels& array) {
                    return Table::of_bytes(array.data(), static_cast<Index>(array.shape(0)),
                                           static_cast<Index>(array.shape(1)), std::make_shared<Pixels>(array));
                  })
      .def_static("of_arrow",
                  [](nb::handle parts, std::string source, bool has_names, const UnitsByName& units) {
                    std::vector<ArrowPart> streams = arrow_parts(parts);
                    const nb::gil_scoped_release released;  // A producer that needs the GIL takes it itself.
                    return join_arrow(std::move(streams), std::move(source), has_names, units);
                  })
      .def_static(
          "of_sparse",
          [](Index cols, const Matrix& starts, const Matrix& columns, const Matrix& values, const std::string& source) {
            return table_from_sparse({cols, starts, columns, values}, source);
          },
          WithoutGil());
}

void bind_columns(nb::module_& module) {
  nb::enum_<TimeKind>(module, "TimeKind")
      .value("date", TimeKind::date)
      .value("instant", TimeKind::instant)
      .value("utc_instant", TimeKind::utc_instant)
      .value("duration", TimeKind::duration);
  nb::class_<Column>(module, "Column")
      .def_rw("name", &Column::name)
      .def_prop_ro("type", [](const Column& column) { return to_string(column.type); })
      .def_ro("values", &Column::values)
      .def_ro("texts", &Column::texts)
      .def_prop_ro("is_missing",
                   [](const Column& column) { return nb::bytes(column.is_missing.data(), column.is_missing.size()); })
      .def_ro("is_unsigned", &Column::is_unsigned)
      .def_ro("time_kind", &Column::time_kind)
      .def_ro("ticks_per_second", &Column::ticks_per_second);
  module.def("stream_of_columns", [](const std::vector<Column>& columns) {
    StreamHandle stream;
    columns_to_arrow(columns, stream.get());
    return as_capsule(std::move(stream));
  });
}

void bind_arrow_node(nb::module_& module) {
  nb::class_<ArrowNode>(module, "ArrowNode")
      .def(
          "__init__",
          [](ArrowNode* self, std::string format, Index length, const std::vector<std::optional<HostArray>>& buffers,
             std::vector<ArrowNode> children, std::optional<ArrowNode> dictionary) {
            new (self) ArrowNode{"", std::move(format), length, {}, std::move(children)};
            for (const std::optional<HostArray>& buffer : buffers)
              self->buffers.push_back(buffer ? share(*buffer) : nullptr);
            if (dictionary) self->dictionary = std::make_shared<const ArrowNode>(*std::move(dictionary));
          },
          nb::arg("format"), nb::arg("length"), nb::arg("buffers"), nb::arg("children") = nb::list(),
          nb::arg("dictionary") = nb::none())
      .def("__arrow_c_stream__", [](const ArrowNode& node) {
        StreamHandle stream;
        export_arrow(node, stream.get());
        return as_capsule(std::move(stream));
      });
}

}  // namespace

std::vector<ArrowPart> arrow_parts(nb::handle pairs) {
  std::vector<ArrowPart> parts;
  for (const nb::handle pair : pairs) {
    auto [name, producer] = nb::cast<std::pair<std::optional<std::string>, nb::object>>(pair);
    const nb::object capsule = producer.attr("__arrow_c_stream__")();
    void* const stream = PyCapsule_GetPointer(capsule.ptr(), stream_capsule_name);
    if (stream == nullptr) throw nb::python_error();
    parts.push_back({StreamHandle(static_cast<ArrowArrayStream*>(stream)), std::move(name)});
  }
  return parts;
}

nb::capsule as_capsule(StreamHandle stream) {
  return {new ArrowArrayStream(std::exchange(*stream.get(), {})), stream_capsule_name, [](void* held) noexcept {
            const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(held));
            const StreamHandle unless_consumed(owned.get());
          }};
}

void bind_tables(nb::module_& module) {
  bind_columns(module);
  bind_arrow_node(module);
  bind_table(module);
}

}  // namespace tandem::python
