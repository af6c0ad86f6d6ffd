#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/cluster/transport.h"
#include "tandem/core/types.h"

namespace tandem {
struct ClusterState;
}

namespace TANDEM_PUBLIC tandem {

// The processes, or ranks, that share a job. Each holds some of the rows, and all rows are numbered in the order of
// the ranks. It is a cheap handle, for one thread at a time.
//
// Any function that takes a cluster is collective: every rank calls it, in the same order and with the same options.
// If it fails on one rank it throws on all, with that rank's message.
class Cluster {
 public:
  // A cluster of this process alone.
  Cluster() = default;
  explicit Cluster(std::shared_ptr<Transport> transport);
  // Joins the ranks that mpirun or srun started, through the plug-in for MPI. Gives nothing if no launcher started this
  // process, or if TANDEM_MPI is "off". A program calls it once. MPI is finalised when the last handle goes.
  static std::optional<Cluster> launched();

  int rank() const;
  int size() const;
  bool is_first() const { return rank() == 0; }
  // This process's number among the ranks on its machine.
  int local_rank() const;
  // The number of ranks on this machine, including this one, that are bound to exactly the same cores.
  int ranks_on_own_cores() const;
  // The bytes that this rank has sent so far.
  std::uint64_t bytes_sent() const;

  // Runs `work` on every rank and waits for all. If `work` throws on any rank, every rank throws. Calls may nest.
  void together(const std::function<void()>& work) const;
  // Whether this rank failed and timed out in telling the others. The process should then report the error and exit.
  bool is_abandoned() const;

  // The sum of every rank's number, on every rank: MPI's all-reduce.
  Index sum(Index own) const;
  // Every rank's bytes, in the order of the ranks, on every rank: MPI's all-gather.
  std::vector<std::string> all_gather(std::string_view own) const;

 private:
  friend ClusterState& state_of(const Cluster& handle) { return *handle.state_; }

  std::shared_ptr<ClusterState> state_;  // Null for a process alone.
};

}  // namespace TANDEM_PUBLIC tandem
