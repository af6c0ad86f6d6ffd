#include "neighbors/query/launches.h"

#include <cmath>

#include "core/stopwatch.h"
#include "device/launch.h"
#include "device/profiled.h"

namespace tandem {

namespace {

const char* profiled_name(const Tree& tree, const SearchBlock& block) {
  switch (block.collector) {
    case Collector::nearest: break;
    case Collector::count:
    case Collector::bins: return "count_within";
    case Collector::list: return "list_within";
    case Collector::label_range: return "labels_within";
    case Collector::join: return "join_within";
    case Collector::nearest_outside: return "nearest_outside";
  }
  return tree.is_split() && !block.is_filtered ? "search_kd_tree" : "search_brute";
}

}  // namespace

void Launches::launch(const Tree& tree, const SearchBlock& part) const {
  const Profiled profiled(
      profiled_name(tree, part), part.queries.dtype(), device_,
      tree.leaves.bytes() + part.queries.bytes() + part.found.indices.bytes() + part.found.distances.bytes());
  search_backend(device_).answer(tree, part, device_);
}

Index Launches::first_size(const Tree& tree, const SearchBlock& block) const {
  const DeviceInfo& info = device_.info();
  const Index values = std::max<Index>(1, tree.rows * tree.cols);
  const Index units = std::max(1, info.compute_units);
  if (info.has_watchdog)
    return std::max(units, items_per_launch(device_, block.queries.dtype(), 3 * static_cast<double>(values)));
  // The CPU reports from within its tasks, the filter between its batches, and a GPU's walks for the nearest rows are
  // short already, unless all the rows come at once in the order of the leaves.
  const bool is_short = info.is_gpu && tree.is_split() && block.collector == Collector::nearest && block.order.empty();
  if (!block.on_progress || device_.is_cpu() || is_short) return block.size();
  return info.is_gpu ? std::max(128 * units, (Index{1} << 40) / values) : std::max(units, (Index{1} << 28) / values);
}

void Launches::answer(const Tree& tree, const SearchBlock& block) {
  const Index all = block.size();
  if (all == 0) return;
  const Index least = first_size(tree, block);
  Index begin = 0;
  for (size_ = std::max(size_, least); all - begin > size_;) {
    const Stopwatch watch;
    launch(tree, block.part(begin, begin + size_));
    device_.synchronize();
    const double seconds = watch.seconds();
    begin += size_;
    if (block.on_progress) block.on_progress(begin);

    // Watchdogs allow 2 s or more. No launch is shorter than one query takes, so the aim is never below the quickest.
    quickest_ = std::min(quickest_, seconds);
    const double growth = std::min(16.0, std::max(0.2, 1.25 * quickest_) / std::max(seconds, 1e-9));
    size_ = std::max(least, static_cast<Index>(std::ceil(growth * static_cast<double>(size_))));
  }
  launch(tree, begin == 0 ? block : block.part(begin, all));
}

}  // namespace tandem
