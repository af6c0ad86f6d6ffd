#include <nanobind/stl/pair.h>

#include "binding.h"
#include "tandem/neighbors/index.h"

namespace tandem::python {

void bind_neighbors(nb::module_& module) {
  nb::class_<NeighborIndex>(module, "NeighborIndex")
      .def(
          "__init__",
          [](NeighborIndex* self, const Matrix& points, const Device& device, std::string_view algorithm) {
            new (self) NeighborIndex(points, device, parse_neighbor_algorithm(algorithm));
          },
          WithoutGil())
      .def_prop_ro("dtype", [](const NeighborIndex& index) { return to_string(index.dtype()); })
      .def_prop_ro("device", [](const NeighborIndex& index) { return index.device(); })
      .def_prop_ro("algorithm", [](const NeighborIndex& index) { return to_string(index.algorithm()); })
      .def("points", &NeighborIndex::points, WithoutGil())
      .def(
          "search",
          [](const NeighborIndex& index, const Matrix& queries, Index k, bool exclude_own_row, Watcher& watcher) {
            const Neighbors found = index.search(queries, k, {exclude_own_row, watcher.callback()});
            return std::pair(found.distances, found.indices);
          },
          WithoutGil());
  module.def("search_operations", search_operations);
}

}  // namespace tandem::python
