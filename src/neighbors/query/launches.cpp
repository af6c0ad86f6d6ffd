#include "neighbors/query/launches.h"

#include <cmath>

#include "core/stopwatch.h"
#include "device/launch.h"
#include "device/profiled.h"

namespace tandem {

void Launches::find_nearest(const Tree& tree, const SearchBlock& block) {
  if (block.queries.empty()) return;
  run(tree, block, [&](const SearchBlock& part, Index) {
    const Profiled profiled(
        tree.is_split() && !block.is_filtered ? "search_kd_tree" : "search_brute", part.queries.dtype(), device_,
        tree.leaves.bytes() + part.queries.bytes() + part.found.indices.bytes() + part.found.distances.bytes());
    search_backend(device_).find_nearest(tree, part, device_);
  });
}

void Launches::find_within(const Tree& tree, const SearchBlock& block, const Neighbors& lists, const Matrix& offsets) {
  run(tree, block, [&](SearchBlock part, Index begin) {
    part.found = lists;
    const Index end = begin + part.queries.rows() + (lists.indices.empty() ? 0 : 1);
    search_backend(device_).find_within(tree, part, offsets.slice(begin, end), device_);
  });
}

Index Launches::first_size(const Tree& tree, const SearchBlock& block) const {
  const DeviceInfo& info = device_.info();
  const Index values = std::max<Index>(1, tree.rows * tree.cols);
  const Index units = std::max(1, info.compute_units);
  if (info.has_watchdog)
    return std::max(units, items_per_launch(device_, block.queries.dtype(), 3 * static_cast<double>(values)));
  // The CPU reports from within its tasks, the filter between its batches, and a GPU's walks are short already.
  const bool is_short = info.is_gpu && tree.is_split() && !block.found.indices.empty();
  if (!block.on_progress || device_.is_cpu() || is_short) return block.queries.rows();
  return info.is_gpu ? std::max(128 * units, (Index{1} << 40) / values) : std::max(units, (Index{1} << 28) / values);
}

void Launches::run(const Tree& tree, const SearchBlock& block, const std::function<void(SearchBlock, Index)>& launch) {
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
