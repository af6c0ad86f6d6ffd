#pragma once

#include <atomic>
#include <thread>

#include "core/fail.h"
#include "core/threads.h"
#include "tandem/core/progress.h"

namespace tandem {

// Calls `progress`, unless it is empty, and throws Interrupted if it cancels.
inline void report(const ProgressCallback& progress, std::string_view phase, Index done, Index total) {
  if (progress && !progress({phase, done, total})) {
    fail<Interrupted>("cancelled while {}, after {} of {}", phase, done, total);
  }
}

// Polled between the pieces of a long operation, which is abandoned half done on false. An empty one never cancels.
using GoesOn = std::function<bool()>;

// Shares a GoesOn among tasks. Only the constructing thread polls it; the others see its latest answer.
class SharedGoesOn {
 public:
  explicit SharedGoesOn(const GoesOn& goes_on) : goes_on_(goes_on) {}

  bool operator()() {
    if (goes_on_ && !is_cancelled_ && std::this_thread::get_id() == caller_) is_cancelled_ = !goes_on_();
    return !is_cancelled_;
  }

 private:
  const GoesOn& goes_on_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> is_cancelled_ = false;
};

// A parallel_for() that starts no more tasks once `goes_on` returns false.
inline void parallel_while(Index count, const GoesOn& goes_on, const std::function<void(Index)>& task) {
  SharedGoesOn shared(goes_on);
  parallel_for(count, [&](Index i) {
    if (shared()) task(i);
  });
}

}  // namespace tandem
