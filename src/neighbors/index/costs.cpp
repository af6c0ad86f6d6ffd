#include "neighbors/index/costs.h"

#include <algorithm>
#include <cmath>

namespace tandem {
namespace {

constexpr double nanosecond = 1e-9;
constexpr double copied_bytes_per_second = 12e9;  // From and to memory that is not pinned.
constexpr double seconds_per_sphere_row = 60 * nanosecond;

double row_bytes(const IndexShape& index) { return static_cast<double>(index.cols * size_of(index.dtype)); }

// A ball of `found` rows is (found / 32)^(1/d) leaves wide, and touches one more along each axis. Rows that are walked
// seldom fill more than 8 dimensions.
double leaves_visited(const IndexShape& index, double found, bool takes_whole_boxes) {
  const auto all = static_cast<double>(index.rows) / tree_width;
  if (index.traversal != Traversal::walk) return all;
  const auto dimensions = static_cast<double>(std::min<Index>(index.cols, 8));
  const double width = std::pow(found / tree_width, 1 / dimensions);
  const double inside = takes_whole_boxes && width > 1 ? std::pow(width - 1, dimensions) : 0;
  return std::min(all, std::pow(width + 1, dimensions) - inside);
}

// For each row that is kept and put in order.
double seconds_per_found_row(Collector collector) {
  switch (collector) {
    case Collector::nearest:
    case Collector::list: return 25 * nanosecond;
    case Collector::count:
    case Collector::label_range:
    case Collector::join:
    case Collector::nearest_outside: return 0;
    case Collector::bins: return 0.5 * nanosecond;
  }
  return 0;
}

// Threads share memory and often cores, so sixteen do the work of about nine.
double seconds_on_cpu(const Work& work, int threads) {
  constexpr double queries_per_task = 64;
  return std::max(work.core_seconds / std::pow(threads, 0.8),
                  std::min(work.core_seconds, queries_per_task * work.longest_seconds));
}

}  // namespace

Work Work::operator+(const Work& other) const {
  return {core_seconds + other.core_seconds, std::max(longest_seconds, other.longest_seconds),
          copied_bytes + other.copied_bytes, launch_seconds + other.launch_seconds};
}

Work work_of_building(const IndexShape& index) {
  const auto rows = static_cast<double>(index.rows);
  const double each = (120 + 2 * row_bytes(index)) * nanosecond + (index.is_on_sphere ? seconds_per_sphere_row : 0);
  return {rows * each, 0, rows * row_bytes(index), 5e-4};
}

Work work_of_asking(const IndexShape& index, Collector collector, Index queries, double found) {
  const auto count = static_cast<double>(queries);
  const auto values = static_cast<double>(index.rows * index.cols);
  const bool is_sum = Question{collector}.is_reduced();
  const bool is_filtered = index.traversal == Traversal::filter && collector == Collector::nearest;
  const double measuring = is_filtered
                               ? 0.02 * nanosecond * values
                               : (10 + 0.75 * row_bytes(index)) * nanosecond * leaves_visited(index, found, is_sum);
  const double each = 250 * nanosecond + (collector == Collector::list ? 2 : 1) * measuring +
                      found * seconds_per_found_row(collector) + (index.is_on_sphere ? seconds_per_sphere_row : 0);
  const double rounding = is_filtered && queries > 0 ? 0.3 * nanosecond * values : 0;
  const double answer_bytes =
      is_sum ? sizeof(Index) : found * static_cast<double>(sizeof(Index) + size_of(index.dtype));
  return {count * each + rounding, each, count * (row_bytes(index) + answer_bytes),
          collector == Collector::list ? 4e-4 : 2e-4};
}

double seconds_to_copy(std::size_t index_bytes) {
  return 2e-4 + static_cast<double>(index_bytes) / copied_bytes_per_second;
}

// A walk branches and waits for memory, so a GPU gains a quarter of what the two peak rates suggest.
double speed_in_cores(const DeviceInfo& gpu, Dtype dtype) {
  const DeviceInfo& cpu = Device().info();
  return gpu.peak_rate(dtype) / (cpu.peak_rate(dtype) / cpu.compute_units) / 4;
}

// The first search of each kind loads or compiles kernels, which a gain of a millisecond or two would seldom repay.
bool is_tiny(const Work& work, int threads) { return seconds_on_cpu(work, threads) < 3e-3; }

double seconds_saved_by_gpu(const Work& work, int threads, double gpu_cores) {
  constexpr double slowness_of_one_team = 8;
  const double computing = std::max(work.core_seconds / gpu_cores, slowness_of_one_team * work.longest_seconds);
  return seconds_on_cpu(work, threads) -
         (work.launch_seconds + work.copied_bytes / copied_bytes_per_second + computing);
}

Move weigh_move(double saved, double copy_seconds, double start_seconds, Regret regret) {
  if (saved <= 0) return {false, regret};
  regret.for_copy += saved;
  if (regret.for_copy < copy_seconds) return {false, regret};
  regret.for_start += std::min(saved, regret.for_copy - copy_seconds);
  return regret.for_start < start_seconds ? Move{false, regret} : Move{true, {}};
}

}  // namespace tandem
