#include "neighbors/query/launches.h"

#include <cmath>

#include "core/stopwatch.h"
#include "device/launch_size.h"

namespace tandem {

Index Launches::first_size(const Tree& tree, const SearchBlock& block) const {
  const DeviceInfo& info = device_.info();
  const Index values = std::max<Index>(1, tree.rows * tree.cols);
  const Index units = std::max(1, info.compute_units);
  if (info.has_watchdog)
    return std::max(units, items_per_launch(device_, block.queries.dtype(), 3 * static_cast<double>(values)));
  // The CPU reports from within, and on a GPU a tree finds the nearest so fast that its blocks are short already.
  const bool is_short = info.is_gpu && tree.is_split() && !block.found.indices.empty();
  if (!block.on_progress || device_.is_cpu() || is_short) return block.queries.rows();
  return info.is_gpu ? std::max(128 * units, (Index{1} << 40) / values) : std::max(units, (Index{1} << 28) / values);
}

void Launches::run(const Tree& tree, const SearchBlock& block, const Launch& launch) {
  const Index all = block.queries.rows();
  const Index least = first_size(tree, block);
  Index begin = 0;
  for (size_ = std::max(size_, least); all - begin > size_;) {
    const Stopwatch watch;
    launch(block.part(begin, begin + size_), begin);
    device_.synchronize();
    const double seconds = watch.seconds();
    begin += size_;
    if (block.on_progress) block.on_progress(begin);

    // Watchdogs allow 2 s or more. No launch is shorter than one query takes, so the aim is never below the quickest.
    quickest_ = std::min(quickest_, seconds);
    const double growth = std::min(16.0, std::max(0.2, 1.25 * quickest_) / std::max(seconds, 1e-9));
    size_ = std::max(least, static_cast<Index>(std::ceil(growth * static_cast<double>(size_))));
  }
  launch(begin == 0 ? block : block.part(begin, all), begin);
}

}  // namespace tandem
