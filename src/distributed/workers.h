#pragma once

#include <atomic>
#include <functional>

#include "tandem/core/progress.h"

namespace tandem {

// What run_workers() gives each worker's thread.
struct WorkerContext {
  Index worker;
  const std::atomic<bool>& is_cancelled;
  std::function<void()> wake;  // Makes the caller's thread poll at once.
};

// Runs `work` on a thread for each worker. Meanwhile the caller's thread runs poll() whenever a worker wakes it,
// several times a second, and once at the end. The first exception from `work` or `poll` cancels the rest, and is
// thrown once all threads have ended.
void run_workers(Index workers, const std::function<void(const WorkerContext&)>& work,
                 const std::function<void()>& poll);

// Runs independent jobs in their order, each on whichever worker is free. A job gets a callback that says whether to
// continue. Once `progress` has cancelled, no job but the first is begun.
void share_jobs(Index workers, Index jobs, std::string_view phase, const ProgressCallback& progress,
                const std::function<void(Index worker, Index job, const ProgressCallback&)>& run);

}  // namespace tandem
