#pragma once

#include <functional>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// Limits the CPU threads of all later work. With 0 the limit is OMP_NUM_THREADS, or without it every core that the
// process's affinity and control group allow. On any one device, no result depends on the number of threads.
void set_thread_limit(int threads);
int thread_limit();

// Runs `body` on at most `threads` threads, and on no more than thread_limit(). Other threads' work is not affected.
void with_thread_limit(int threads, const std::function<void()>& body);

}  // namespace TANDEM_PUBLIC tandem
