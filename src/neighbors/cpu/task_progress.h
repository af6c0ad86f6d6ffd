#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "core/stopwatch.h"
#include "tandem/core/types.h"

namespace tandem {

// Reports progress from within parallel tasks, so that long work can be cancelled without being cut into short loops.
// Only the thread that constructed it calls back, which works because that thread runs tasks too.
class TaskProgress {
 public:
  // `on_progress` may be empty, and may throw.
  TaskProgress(const std::function<void(Index)>& on_progress, Index total) : on_progress_(on_progress), total_(total) {}

  // Once this is true, the exception is on its way to the caller, and tasks should return.
  bool is_cancelled() const { return is_cancelled_.load(std::memory_order_relaxed); }

  // Counts `finished` more things as done, and perhaps reports. Returns whether to go on.
  bool advance(Index finished = 0) {
    if (!on_progress_) return true;
    const Index done = done_.fetch_add(finished, std::memory_order_relaxed) + finished;
    if (std::this_thread::get_id() != caller_ || is_cancelled()) return !is_cancelled();
    constexpr double seconds_per_report = 0.1;
    if (done >= total_ || (has_reported_ && since_report_.seconds() < seconds_per_report)) return true;
    has_reported_ = true;
    since_report_ = {};
    try {
      on_progress_(done);
    } catch (...) {
      is_cancelled_ = true;
      throw;
    }
    return true;
  }

 private:
  const std::function<void(Index)>& on_progress_;
  Index total_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<Index> done_ = 0;
  std::atomic<bool> is_cancelled_ = false;
  bool has_reported_ = false;
  Stopwatch since_report_;
};

}  // namespace tandem
