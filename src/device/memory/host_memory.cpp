#include "device/memory/host_memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <utility>

namespace tandem {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = 2 << 20;
constexpr std::size_t smallest_large_block = 2 * huge_page;
constexpr std::size_t most_idle_blocks = 16;

thread_local std::multimap<std::size_t, void*>* idle_blocks = nullptr;  // By size.

void* allocate_fresh(std::size_t bytes) {
  // Huge pages make the first touch of a large result several times faster, and tree walks miss the TLB less.
  const bool is_large = bytes >= smallest_large_block;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void free_idle_blocks() {
  for (const auto& [bytes, memory] : *idle_blocks) std::free(memory);
  idle_blocks->clear();
}

}  // namespace

void* allocate_on_host(std::size_t bytes) {
  if (idle_blocks == nullptr || bytes < smallest_large_block) return allocate_fresh(bytes);
  const auto fit = idle_blocks->lower_bound(bytes);
  if (fit != idle_blocks->end() && fit->first / 2 <= bytes) return idle_blocks->extract(fit).mapped();
  if (void* memory = allocate_fresh(bytes + bytes / 8)) return memory;  // The next round may need a little more.
  free_idle_blocks();
  return allocate_fresh(bytes);
}

void free_on_host(void* memory) {
  const std::size_t bytes = idle_blocks != nullptr ? malloc_usable_size(memory) : 0;
  if (bytes >= smallest_large_block && idle_blocks->size() < most_idle_blocks) {
    idle_blocks->emplace(bytes, memory);
  } else {
    std::free(memory);
  }
}

HostMemoryReuse::HostMemoryReuse() : outer_(std::exchange(idle_blocks, &idle_)) {}

HostMemoryReuse::~HostMemoryReuse() {
  free_idle_blocks();
  idle_blocks = outer_;
}

}  // namespace tandem
