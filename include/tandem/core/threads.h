#pragma once

namespace tandem {

// Limits the CPU threads of all later work; 0 means every core that the process may use.
// No result depends on the number of threads.
void set_thread_limit(int threads);
int thread_limit();

}  // namespace tandem
