#pragma once

#include "neighbors/query/backend.h"

namespace tandem {

// Cuts a search's blocks into launches that are short enough for a display's watchdog, and for someone who may cancel.
//
// The first is sized as if every query met every point. A tree meets far fewer, by a factor that only the data know, so
// later ones are sized by how long the one before took. No result depends on the sizes.
class Launches {
 public:
  // launch(part, the number of its first query in the block) queues the work.
  using Launch = std::function<void(const SearchBlock&, Index)>;

  explicit Launches(Device device) : device_(std::move(device)) {}

  // In queries.
  Index first_size(const Tree& tree, const SearchBlock& block) const;

  // It waits for every launch but the last, which can then overlap the copies around it.
  void run(const Tree& tree, const SearchBlock& block, const Launch& launch);

 private:
  Device device_;
  Index size_ = 0;
  double quickest_ = std::numeric_limits<double>::infinity();  // Of the launches, in seconds.
};

}  // namespace tandem
