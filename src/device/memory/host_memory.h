#pragma once

#include <cstddef>
#include <map>

namespace tandem {

// Returns null if the system refuses.
void* allocate_on_host(std::size_t bytes);
void free_on_host(void* memory);

// While one lives, the large blocks that its thread frees are kept for that thread's next allocations. Work that goes in
// rounds is spared the system's clearing of fresh pages in each. No budget counts those blocks, so they are given up if
// the system refuses a large one.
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
