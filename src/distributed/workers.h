#pragma once

#include <atomic>
#include <functional>

#include "tandem/core/progress.h"

namespace tandem {

struct Shift {
  Index worker;
  const std::atomic<bool>& is_cancelled;
  std::function<void()> wake;
};

// Runs `work` on a thread for each worker. Meanwhile the caller's thread runs attend() whenever a worker calls its
// `wake`, several times a second, and once at the end. The first exception from either cancels the rest, and is thrown
// once all have ended.
void run_workers(Index workers, const std::function<void(const Shift&)>& work, const std::function<void()>& attend);

// Hands out independent jobs in their order, each to whichever worker is free. A job is given a callback that says
// whether to go on, and once `progress` has cancelled no job but the first is begun.
void share_jobs(Index workers, Index jobs, std::string_view phase, const ProgressCallback& progress,
                const std::function<void(Index worker, Index job, const ProgressCallback&)>& run);

}  // namespace tandem
