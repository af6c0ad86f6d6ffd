#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "tandem/cluster/transport.h"

namespace tandem {

// Starts MPI through the plug-in, for Cluster::launched(). Gives nothing if no launcher started this process or
// TANDEM_MPI is "off", and null for a job of one process, which needs no MPI.
std::optional<std::shared_ptr<Transport>> launched_transport();

// The plug-in's source in C, to be compiled with the site's own MPI.
std::string_view mpi_plugin_source();

}  // namespace tandem
