#pragma once

// As task_arena.h. A range is run in two halves, each on a thread, so that any race between them shows.

#include <thread>

namespace tbb {

template <class T>
struct blocked_range {
  blocked_range(T first, T last) : first(first), last(last) {}

  T begin() const { return first; }
  T end() const { return last; }

  T first, last;
};

template <class T>
void parallel_for(const blocked_range<T>& range, const auto& body) {
  const T middle = range.first + (range.last - range.first) / 2;
  const std::jthread other([&] { body(blocked_range(middle, range.last)); });
  body(blocked_range(range.first, middle));
}

}  // namespace tbb
