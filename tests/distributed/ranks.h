#pragma once

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

#include "distributed/collectives.h"
#include "support/testing.h"

namespace tandem {

// Ranks that are threads of this process.
class ThreadTransport final : public Transport {
 public:
  struct Post {
    std::mutex mutex;
    std::condition_variable has_mail;
    std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> boxes;  // By sender and receiver.
  };

  ThreadTransport(Post& post, int rank, int size) : post_(post), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  bool exchange(std::span<const std::span<const std::byte>> sends, std::span<const std::span<std::byte>> receives,
                double /*timeout*/) override {
    std::unique_lock lock(post_.mutex);
    for (int to = 0; to < size_; ++to) {
      if (!sends[to].empty()) post_.boxes[{rank_, to}].emplace_back(sends[to].begin(), sends[to].end());
    }
    post_.has_mail.notify_all();
    for (int from = 0; from < size_; ++from) {
      if (receives[from].empty()) continue;
      auto& box = post_.boxes[{from, rank_}];
      if (!post_.has_mail.wait_for(lock, std::chrono::minutes(5), [&] { return !box.empty(); }) ||
          box.front().size() != receives[from].size()) {
        std::fputs("the ranks are out of step\n", stderr);
        std::abort();
      }
      std::ranges::copy(box.front(), receives[from].begin());
      box.pop_front();
    }
    return true;
  }

 private:
  Post& post_;
  int rank_, size_;
};

inline void on_ranks(int count, const std::function<void(const Cluster&)>& body) {
  ThreadTransport::Post post;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back(
        [&, rank] { EXPECT_NO_THROW(body(Cluster(std::make_shared<ThreadTransport>(post, rank, count)))); });
  }
}

// Unequal shares. Of three or more ranks, the first and the third get nothing.
template <class Rows>
Rows own_rows(const Rows& all, const Cluster& cluster) {
  const auto start = [&](Index rank) {
    const Index below = cluster.size() < 3 ? rank : rank - (rank > 0 ? 1 : 0) - (rank > 2 ? 1 : 0);
    const Index parts = cluster.size() < 3 ? cluster.size() : cluster.size() - 2;
    return all.rows() * below * (below + 1) / (parts * (parts + 1));
  };
  return all.slice(start(cluster.rank()), start(cluster.rank() + 1));
}

// The CPU with each other device under test.
inline std::vector<std::string> device_pairs() {
  std::vector<std::string> pairs = test_devices();
  std::erase(pairs, "cpu");
  for (std::string& name : pairs) name.insert(0, "cpu,");
  return pairs;
}

}  // namespace tandem
