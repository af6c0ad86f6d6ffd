#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/error.h"
#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// Carries bytes between the processes of a job. MPI's plug-in and mpi4py each supply one.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Sends sends[r] to each other rank r and fills receives[r] from it, in the order of the calls. The sizes agree, and
  // an empty piece needs no message. It may give up after `patience` seconds, if that is finite, and return false.
  virtual bool exchange(std::span<const std::span<const std::byte>> sends,
                        std::span<const std::span<std::byte>> receives, double patience) = 0;
};

// TANDEM_MPI is not set, and there is no plug-in to be found.
class MissingPlugin : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

// The processes, or ranks, that share a job. Each holds some of the rows, and all rows are numbered in the order of
// the ranks. It is a cheap handle, for one thread at a time.
//
// Whatever takes a cluster is collective: every rank calls it, in the same order and with the same options. If it
// fails on one rank it throws on all, with that rank's message.
class Cluster {
 public:
  // This process alone.
  Cluster() = default;
  explicit Cluster(std::shared_ptr<Transport> transport);
  // The ranks that mpirun or srun started, by way of the plug-in; or nothing, if neither started this process or
  // TANDEM_MPI is "off". A program calls it once. MPI ends with the last handle.
  static std::optional<Cluster> launched();

  int rank() const;
  int size() const;
  bool is_first() const { return rank() == 0; }
  // Among the ranks on this machine.
  int local_rank() const;
  // The ranks, this one too, that may run on just the same cores.
  int ranks_on_own_cores() const;
  // By this rank, so far.
  std::uint64_t bytes_sent() const;

  // Runs `work` and waits for the others, so that its own failures are shared too. Calls may nest.
  void together(const std::function<void()>& work) const;
  // Whether this rank failed and gave up waiting to say so. The process should then report that itself, and end.
  bool is_abandoned() const;

  Index sum(Index own) const;
  // What each rank gives.
  std::vector<std::string> gather(std::string_view own) const;

  struct State;

 private:
  friend State& state_of(const Cluster& handle) { return *handle.state_; }

  std::shared_ptr<State> state_;
};

}  // namespace TANDEM_PUBLIC tandem
