#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"

namespace tandem {

// A piece of memory for each rank.
using SendBuffers = std::vector<std::span<const std::byte>>;
using ReceiveBuffers = std::vector<std::span<std::byte>>;

// What a Cluster handle of several ranks refers to: the basic collectives, and the protocol for failures.
//
// Every collective starts with an all-to-all of counts. A rank that has failed joins the next such exchange with a
// negative count, so that every rank throws and none waits for data that will not come.
struct ClusterState {
  // Sends counts[r] to rank r, and returns the count that each rank sent here.
  std::vector<Index> all_to_all(const std::vector<Index>& counts);
  // Sends sends[r] to rank r, and fills receives[r] from it. This rank's own piece is copied.
  void send_receive(const SendBuffers& sends, const ReceiveBuffers& receives);
  // Every rank's bytes, which may differ in size.
  std::vector<std::string> all_gather(std::string_view own);
  // Tells the other ranks of the exception that is being handled, and sets `failure`.
  void propagate_failure();
  // Throws `failure`, and forgets it unless a call of together() is still open or this rank is abandoned.
  [[noreturn]] void throw_failure();

  std::shared_ptr<Transport> transport;
  int rank = 0, size = 1, local_rank = 0, ranks_on_own_cores = 1;
  std::uint64_t bytes_sent = 0;
  int depth = 0;               // The open calls of Cluster::together().
  std::exception_ptr failure;  // The error that all ranks have agreed on.
  bool is_abandoned = false;

 private:
  // The try_ functions do not check for other ranks' failures, and return false on a timeout.
  bool try_send_receive(SendBuffers sends, ReceiveBuffers receives, double timeout);
  bool try_all_to_all(const std::vector<Index>& counts, std::vector<Index>& received, double timeout);
  // Sets `failure` to the error of the first rank whose count is negative. `own_error` is this rank's, if it has one.
  void broadcast_failure(const std::vector<Index>& counts, std::string own_error);
};

}  // namespace tandem
