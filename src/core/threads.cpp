#include "core/threads.h"

#include <pthread.h>
#include <sched.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "core/cgroup.h"
#include "core/fail.h"
#include "core/subnormals.h"
#include "core/words.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

std::atomic<int> requested_threads = 0;

// oneTBB can hang in a child that was forked after its threads started, so such a child works serially.
std::atomic<bool> is_forked_child = false;

thread_local tbb::task_arena* own_arena = nullptr;  // Set within with_thread_limit().

class UseArena {
 public:
  explicit UseArena(tbb::task_arena* arena) : saved_(std::exchange(own_arena, arena)) {}
  UseArena(const UseArena&) = delete;
  UseArena& operator=(const UseArena&) = delete;
  ~UseArena() { own_arena = saved_; }

 private:
  tbb::task_arena* saved_;
};

// OMP_NUM_THREADS, which batch systems and process pools set for every library, or 0 if it is unset. The variable may
// hold a list, whose first number is for the outermost level.
int threads_in_environment() {
  static const int count = [] {
    const char* const text = std::getenv("OMP_NUM_THREADS");
    if (text == nullptr) return 0;
    return static_cast<int>(std::clamp<Index>(parse_integer(split_at(text, ',').front()).value_or(0), 0, 1 << 20));
  }();
  return count;
}

void watch_for_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
}

std::shared_ptr<tbb::task_arena> arena_with(int threads) {
  watch_for_forks();
  static std::mutex mutex;
  static auto& arena = *new std::shared_ptr<tbb::task_arena>;  // Outlives static objects that still compute.
  const std::scoped_lock lock(mutex);
  if (!arena || arena->max_concurrency() != threads) arena = std::make_shared<tbb::task_arena>(threads);
  return arena;
}

}  // namespace

int usable_cores() {
  static const int count = [] {
    cpu_set_t cores;
    const int allowed = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return std::min(allowed, read_cgroup_limits().cores.value_or(allowed));
  }();
  return count;
}

void set_thread_limit(int threads) {
  if (threads < 0) fail<OptionError>("the number of threads must be 0 (the default) or more, got {}", threads);
  requested_threads = threads;
}

int thread_limit() {
  if (is_forked_child) return 1;
  if (own_arena != nullptr) return own_arena->max_concurrency();
  int requested = requested_threads;
  if (requested == 0) requested = threads_in_environment();
  return requested == 0 ? usable_cores() : std::min(requested, usable_cores());
}

void parallel_for(Index count, const std::function<void(Index)>& task) {
  const int threads = thread_limit();
  if (count <= 1 || threads == 1) {
    // Any library built with -ffast-math turns on flush-to-zero for the process, which changes distances.
    const SubnormalMode honour(false);
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }

  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::atomic<Index> first_failed = count;
  const auto run = [&, arena = own_arena](const tbb::blocked_range<Index>& range) {
    const UseArena use(arena);
    const SubnormalMode honour(false);
    for (Index i = range.begin(); i < range.end() && i < first_failed; ++i) {
      try {
        task(i);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex);
        if (i < first_failed) {
          first_failed = i;
          failure = std::current_exception();
        }
      }
    }
  };
  const auto run_all = [&] { tbb::parallel_for(tbb::blocked_range<Index>(0, count), run); };
  own_arena != nullptr ? own_arena->execute(run_all) : arena_with(threads)->execute(run_all);
  if (failure) std::rethrow_exception(failure);
}

void with_thread_limit(int threads, const std::function<void()>& body) {
  if (threads < 1) fail<OptionError>("the number of threads must be 1 or more, got {}", threads);
  watch_for_forks();
  tbb::task_arena arena(std::min(threads, thread_limit()));  // Other threads' tasks stay out, and cause no delay.
  const UseArena use(&arena);
  body();
}

void parallel_copy(void* to, const void* from, std::size_t bytes) {
  parallel_blocks(static_cast<Index>(bytes), 1 << 19, [&](Index begin, Index end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

}  // namespace tandem
