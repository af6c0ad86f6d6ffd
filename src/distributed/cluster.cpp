#include "tandem/cluster/cluster.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <numeric>

#include "distributed/message.h"
#include "distributed/state.h"
#include "tandem/cluster/internal/mpi_plugin.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

// Where a rank runs.
struct Placement {
  std::array<char, 256> machine = {};
  cpu_set_t cores = {};
};

}  // namespace

Cluster::Cluster(std::shared_ptr<Transport> transport) {
  if (transport->size() == 1) return;
  state_ = std::make_shared<ClusterState>();
  state_->rank = transport->rank();
  state_->size = transport->size();
  state_->transport = std::move(transport);

  Placement own;
  gethostname(own.machine.data(), own.machine.size() - 1);
  sched_getaffinity(0, sizeof(own.cores), &own.cores);
  const std::vector<std::string> placements = state_->all_gather(packed(own));
  for (int other = 0; other < size(); ++other) {
    const auto [machine, cores] = unpacked<Placement>(placements[other]);
    if (other == rank() || machine != own.machine) continue;
    if (other < rank()) ++state_->local_rank;
    if (CPU_EQUAL(&cores, &own.cores)) ++state_->ranks_on_own_cores;
  }
}

std::optional<Cluster> Cluster::launched() {
  const std::optional<std::shared_ptr<Transport>> transport = launched_transport();
  if (!transport) return std::nullopt;
  return *transport ? Cluster(*transport) : Cluster();
}

int Cluster::rank() const { return state_ ? state_->rank : 0; }
int Cluster::size() const { return state_ ? state_->size : 1; }
int Cluster::local_rank() const { return state_ ? state_->local_rank : 0; }
int Cluster::ranks_on_own_cores() const { return state_ ? state_->ranks_on_own_cores : 1; }
std::uint64_t Cluster::bytes_sent() const { return state_ ? state_->bytes_sent : 0; }
bool Cluster::is_abandoned() const { return state_ && state_->is_abandoned; }

void Cluster::together(const std::function<void()>& work) const {
  if (!state_) return work();
  ++state_->depth;
  try {
    work();
    state_->all_to_all(std::vector<Index>(size()));
  } catch (...) {
    if (!state_->failure) state_->propagate_failure();
  }
  --state_->depth;
  if (state_->failure) state_->throw_failure();
}

Index Cluster::sum(Index own) const {
  const ProfilePhase phase("wait_for_ranks");
  if (!state_) return own;
  const std::vector<Index> all = state_->all_to_all(std::vector(size(), own));
  return std::reduce(all.begin(), all.end());
}

std::vector<std::string> Cluster::all_gather(std::string_view own) const {
  return state_ ? state_->all_gather(own) : std::vector{std::string(own)};
}

}  // namespace tandem
