#include "distributed/cluster.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/message.h"
#include "tandem/cluster/internal/mpi_plugin.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

// Where a rank runs.
struct Placement {
  std::array<char, 256> machine = {};
  cpu_set_t cores = {};
};

// The seconds that a failed rank waits for the others. They learn of the failure only at their next collective, which
// may follow a long piece of work.
constexpr double failure_timeout = 5;

// An error travels as one byte, its position among `Kinds`, and then its message. Derived kinds must come first.
template <class... Kinds>
struct ErrorCodec {
  static char position_of(const std::exception& error) {
    const std::array matches = {(dynamic_cast<const Kinds*>(&error) != nullptr)...};
    return static_cast<char>(std::find(matches.begin(), matches.end() - 1, true) - matches.begin());
  }
  static std::exception_ptr make(std::size_t position, const std::string& message) {
    return std::array{std::make_exception_ptr(Kinds(message))...}.at(position);
  }
};
using ErrorKinds =
    ErrorCodec<OptionError, ShapeError, DtypeError, DataError, FileError, DeviceError, MemoryError, Interrupted, Error>;

std::string encode_current_exception() {
  const auto text = [](const std::exception& error) {
    return ErrorKinds::position_of(error) + std::string(error.what());
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return text(MemoryError("out of memory"));
  } catch (const std::exception& error) {
    return text(error);
  } catch (...) {
    return text(Error("an unknown error"));
  }
}

}  // namespace

bool ClusterState::try_send_receive(SendBuffers sends, ReceiveBuffers receives, double timeout) {
  parallel_copy(receives[rank].data(), sends[rank].data(), sends[rank].size());
  sends[rank] = receives[rank] = {};
  for (const auto& piece : sends) bytes_sent += piece.size();
  return transport->exchange(sends, receives, timeout);
}

bool ClusterState::try_all_to_all(const std::vector<Index>& counts, std::vector<Index>& received, double timeout) {
  SendBuffers sends;
  ReceiveBuffers receives;
  for (int other = 0; other < size; ++other) {
    sends.push_back(std::as_bytes(std::span(counts).subspan(other, 1)));
    receives.push_back(std::as_writable_bytes(std::span(received).subspan(other, 1)));
  }
  return try_send_receive(sends, receives, timeout);
}

std::vector<Index> ClusterState::all_to_all(const std::vector<Index>& counts) {
  if (!failure) {
    std::vector<Index> received(size);
    try_all_to_all(counts, received, HUGE_VAL);
    if (std::ranges::min(received) >= 0) return received;
    broadcast_failure(received, {});
  }
  throw_failure();
}

void ClusterState::send_receive(const SendBuffers& sends, const ReceiveBuffers& receives) {
  all_to_all(std::vector<Index>(size));  // A rank may have failed to allocate its buffers.
  try_send_receive(sends, receives, HUGE_VAL);
}

std::vector<std::string> ClusterState::all_gather(std::string_view own) {
  const ProfilePhase phase("exchange");
  const std::vector<Index> sizes = all_to_all(std::vector<Index>(size, std::ssize(own)));
  std::vector<std::string> received(size);
  ReceiveBuffers receives;
  for (int other = 0; other < size; ++other) {
    received[other].resize(sizes[other]);
    receives.push_back(std::as_writable_bytes(std::span(received[other])));
  }
  send_receive(SendBuffers(size, std::as_bytes(std::span(own))), receives);
  return received;
}

void ClusterState::propagate_failure() {
  const std::string error = encode_current_exception();
  // The counts are leaked after a timeout, because the transport may still use them.
  auto counts = std::make_unique<std::array<std::vector<Index>, 2>>();
  auto& [sent, received] = *counts;
  sent = received = std::vector<Index>(size, -std::ssize(error));
  if (try_all_to_all(sent, received, failure_timeout)) return broadcast_failure(received, error);
  std::ignore = counts.release();
  is_abandoned = true;
  failure = ErrorKinds::make(error[0], fmt::format("rank {}: {}", rank, error.substr(1)));
}

void ClusterState::broadcast_failure(const std::vector<Index>& counts, std::string own_error) {
  const auto has_failed = [](Index count) { return count < 0; };
  const auto root = std::ranges::find_if(counts, has_failed) - counts.begin();
  if (rank != root) own_error.clear();
  std::string error(-counts[root], 0);
  ReceiveBuffers receives(size);
  receives[root] = std::as_writable_bytes(std::span(error));
  try_send_receive(SendBuffers(size, std::as_bytes(std::span(own_error))), receives, HUGE_VAL);
  const std::string who = std::ranges::all_of(counts, has_failed) ? "" : fmt::format("rank {}: ", root);
  failure = ErrorKinds::make(error[0], who + error.substr(1));
}

void ClusterState::throw_failure() {
  std::rethrow_exception(depth > 0 || is_abandoned ? failure : std::exchange(failure, nullptr));
}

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
