#pragma once

#include <atomic>
#include <thread>

#include "core/fail.h"
#include "core/threads.h"
#include "tandem/core/progress.h"

namespace tandem {

// Calls `progress`, unless it is empty, and throws Interrupted if it cancels.
inline void notify_progress(const ProgressCallback& progress, std::string_view phase, Index done, Index total) {
  if (progress && !progress({phase, done, total})) {
    fail<Interrupted>("cancelled while {}, after {} of {}", phase, done, total);
  }
}

// Polled between the pieces of a long operation, which is abandoned half done on false. An empty one never cancels.
using ShouldContinue = std::function<bool()>;

// Shares a ShouldContinue among tasks. Only the constructing thread polls it; the others see its latest answer.
class SharedShouldContinue {
 public:
  explicit SharedShouldContinue(const ShouldContinue& should_continue) : should_continue_(should_continue) {}

  bool operator()() {
    if (should_continue_ && !is_cancelled_ && std::this_thread::get_id() == caller_)
      is_cancelled_ = !should_continue_();
    return !is_cancelled_;
  }

 private:
  const ShouldContinue& should_continue_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> is_cancelled_ = false;
};

// A parallel_for() that starts no more tasks once `should_continue` returns false.
inline void parallel_while(Index count, const ShouldContinue& should_continue, const std::function<void(Index)>& task) {
  SharedShouldContinue shared(should_continue);
  parallel_for(count, [&](Index i) {
    if (shared()) task(i);
  });
}

}  // namespace tandem
