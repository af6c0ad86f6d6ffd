#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tandem/core/error.h"
#include "tandem/optim/minimize.h"

namespace tandem::python {

namespace nb = nanobind;

// Releases the GIL, for a function that computes or may wait for a device, and touches no Python object.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Lets Python handle signals while the library works. An exception, such as Ctrl-C's, cancels the work and waits
// in `raised`, so that the caller can keep what was done before raising it.
struct Watcher {
  ProgressCallback callback();
  std::function<bool(Index, const Iteration&)> iteration_callback();

  nb::object report;  // Called with (phase, done, total, loss), unless it is None.
  nb::object raised = nb::none();
  nb::object on_iteration = nb::none();  // Called with a dict, and returns whether to go on.
};

inline nb::bytes as_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

void bind_errors(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_matrix(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_neighbors(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_kdtree(nb::module_& module);
void bind_match(nb::module_& module);
void bind_clustering(nb::module_& module);
void bind_networks(nb::module_& module);
void bind_solvers(nb::module_& module);
void bind_tables(nb::module_& module);
void lend_format_libraries();
void bind_files(nb::module_& module);
void bind_models(nb::module_& module);

}  // namespace tandem::python
