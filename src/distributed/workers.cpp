#include "distributed/workers.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "tandem/core/threads.h"

namespace tandem {

void run_workers(Index workers, const std::function<void(const WorkerContext&)>& work,
                 const std::function<void()>& poll) {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> is_cancelled = false;
  std::exception_ptr failure;
  Index working = workers;
  bool has_news = false;

  const auto notify = [&](Index finished) {
    const std::scoped_lock lock(mutex);
    working -= finished;
    has_news = true;
    changed.notify_one();
  };
  const auto guarded = [&](const std::function<void()>& body) {
    try {
      body();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!is_cancelled.exchange(true)) failure = std::current_exception();
    }
  };

  std::vector<std::jthread> threads;
  guarded([&] {
    for (Index worker = 0; worker < workers; ++worker) {
      threads.emplace_back([&, worker, limit = thread_limit()] {
        guarded([&] { with_thread_limit(limit, [&] { work({worker, is_cancelled, [&] { notify(0); }}); }); });
        notify(1);
      });
    }
    for (bool is_over = false; !is_over && !is_cancelled;) {
      {
        std::unique_lock lock(mutex);
        changed.wait_for(lock, std::chrono::milliseconds(50), [&] { return std::exchange(has_news, false); });
        is_over = working == 0;
      }
      poll();
    }
  });
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

void share_jobs(Index workers, Index jobs, std::string_view phase, const ProgressCallback& progress,
                const std::function<void(Index worker, Index job, const ProgressCallback&)>& run) {
  std::atomic<Index> next = 0;
  std::atomic<Index> done = 0;
  std::atomic<bool> is_stopped = false;
  run_workers(
      std::min(workers, jobs),
      [&](const WorkerContext& context) {
        const ProgressCallback should_continue = [&](const Progress&) { return !is_stopped && !context.is_cancelled; };
        for (Index job = next++; job < jobs && (job == 0 || should_continue({})); job = next++, ++done) {
          run(context.worker, job, should_continue);
        }
      },
      [&] { is_stopped = is_stopped || (progress && !progress({phase, done, jobs})); });
}

}  // namespace tandem
