#pragma once

#include <exception>

#include "tandem/cluster/cluster.h"

namespace tandem {

using Outgoing = std::vector<std::span<const std::byte>>;
using Incoming = std::vector<std::span<std::byte>>;

// Every exchange starts with a roll call, at which each rank gives each other a number. A rank that has failed goes
// to the next roll call with a negative one, so nobody waits for data that will not come.
struct Cluster::State {
  // For each rank, the number that it had for this one.
  std::vector<Index> roll_call(const std::vector<Index>& numbers);
  // Its own piece is copied.
  void transfer(const Outgoing& sends, const Incoming& receives);
  // Tells the others of the exception that is being handled.
  void announce_failure();

  std::shared_ptr<Transport> transport;
  int rank = 0, size = 1, local_rank = 0, ranks_on_own_cores = 1;
  std::uint64_t bytes_sent = 0;
  int depth = 0;               // Of calls to together().
  std::exception_ptr failure;  // That all know of, until the outermost call ends.
  bool is_abandoned = false;

 private:
  bool send(Outgoing sends, Incoming receives, double patience);
  bool swap_numbers(const std::vector<Index>& numbers, std::vector<Index>& heard, double patience);
  void share_failure(const std::vector<Index>& heard, std::string text);
};

}  // namespace tandem
