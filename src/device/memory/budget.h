#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>

namespace tandem {

// Counts the bytes in use against a limit. A charge also counts against every enclosing budget.
class Budget {
 public:
  Budget(std::size_t limit, std::size_t allocation_limit, std::shared_ptr<Budget> enclosing = nullptr)
      : limit_(limit), allocation_limit_(allocation_limit), enclosing_(std::move(enclosing)) {}

  // Throws MemoryError, naming `device` and `purpose`, if the bytes do not fit.
  void charge(std::size_t bytes, std::string_view device, std::string_view purpose);
  void refund(std::size_t bytes);

  std::size_t limit() const;
  std::size_t in_use() const { return in_use_; }
  std::size_t available() const;
  std::size_t largest_allocation() const;

 private:
  std::size_t limit_;
  std::size_t allocation_limit_;
  std::shared_ptr<Budget> enclosing_;
  std::atomic<std::size_t> in_use_ = 0;
};

}  // namespace tandem
