#pragma once

// In place of oneTBB under ThreadSanitizer, which cannot see how the library orders its tasks.

namespace tbb {

class task_arena {
 public:
  explicit task_arena(int threads) : threads_(threads) {}

  int max_concurrency() const { return threads_; }
  void execute(const auto& work) const { work(); }

 private:
  int threads_;
};

}  // namespace tbb
