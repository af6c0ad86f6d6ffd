#pragma once

#include "tandem/cluster/cluster.h"

namespace tandem {

// The plug-in as C, to be compiled with the site's own MPI.
std::string_view mpi_plugin_source();

}  // namespace tandem
