#include "tandem/cluster/internal/mpi_plugin.h"
