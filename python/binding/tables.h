#pragma once

#include <nanobind/ndarray.h>

#include "binding.h"
#include "tandem/io/internal/arrow_node.h"

namespace tandem::python {

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// The array's memory, which any thread may let go of: nanobind takes the GIL for that, and skips it once Python has ended.
inline std::shared_ptr<const void> share(const HostArray& array) {
  return {std::make_shared<const HostArray>(array), array.data()};
}

// Takes a stream from each pair of a name, or None, and an object with __arrow_c_stream__.
std::vector<ArrowPart> arrow_parts(nb::handle pairs);

// What __arrow_c_stream__ returns.
nb::capsule as_capsule(ArrowHandle<ArrowArrayStream> stream);

}  // namespace tandem::python
