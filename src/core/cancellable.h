#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "core/parallel.h"

namespace tandem {

// Asked between the pieces of a long operation, if it is not empty. False abandons the operation half done.
using GoesOn = std::function<bool()>;

// As parallel_for(). Only the calling thread asks, between its own tasks, so no thread waits for an answer.
inline void parallel_while(Index count, const GoesOn& goes_on, const std::function<void(Index)>& task) {
  std::atomic<bool> is_cancelled = false;
  parallel_for(count, [&, caller = std::this_thread::get_id()](Index i) {
    if (goes_on && !is_cancelled && std::this_thread::get_id() == caller) is_cancelled = !goes_on();
    if (!is_cancelled) task(i);
  });
}

}  // namespace tandem
