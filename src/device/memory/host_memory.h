#pragma once

#include <cstddef>
#include <map>

namespace tandem {

// Returns null if the system refuses.
void* allocate_on_host(std::size_t bytes);
void free_on_host(void* memory);

// Within its scope, keeps the large blocks that this thread frees for the thread's next allocations, which spares work
// in rounds the system's clearing of fresh pages. No budget counts the kept blocks, so they are given up if the system
// refuses a large allocation.
class HostMemoryReuse {
 public:
  HostMemoryReuse();
  HostMemoryReuse(const HostMemoryReuse&) = delete;
  HostMemoryReuse& operator=(const HostMemoryReuse&) = delete;
  ~HostMemoryReuse();

 private:
  std::multimap<std::size_t, void*> idle_;
  std::multimap<std::size_t, void*>* outer_;
};

}  // namespace tandem
