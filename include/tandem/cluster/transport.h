#pragma once

#include <cstddef>
#include <span>

#include "tandem/core/error.h"

namespace TANDEM_PUBLIC tandem {

// Carries bytes between the processes of a job. The plug-in for MPI and mpi4py each supply one.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Sends sends[r] to each other rank r and fills receives[r] from it, as MPI_Alltoallv does. Senders and receivers
  // agree on the sizes, and an empty piece needs no message. The call may give up and return false after `timeout`
  // seconds, if that is finite.
  virtual bool exchange(std::span<const std::span<const std::byte>> sends,
                        std::span<const std::span<std::byte>> receives, double timeout) = 0;
};

// Thrown by Cluster::launched() if TANDEM_MPI is not set and no plug-in for MPI is found.
class MissingPlugin : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

}  // namespace TANDEM_PUBLIC tandem
