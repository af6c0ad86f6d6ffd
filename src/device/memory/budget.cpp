#include "device/memory/budget.h"

#include <algorithm>

#include "core/fail.h"

namespace tandem {

void Budget::charge(std::size_t bytes, std::string_view device, std::string_view purpose) {
  std::size_t used = in_use_;
  do {
    if (bytes > limit_ - used) {
      fail<MemoryError>("not enough memory on {} for {}: it needs {}, but the limit of {} leaves {}", device, purpose,
                        describe_bytes(bytes), describe_bytes(limit_), describe_bytes(limit_ - used));
    }
    if (bytes > allocation_limit_) {
      fail<MemoryError>("not enough memory on {} for {}: it needs {} in one piece, but the largest allocation is {}",
                        device, purpose, describe_bytes(bytes), describe_bytes(allocation_limit_));
    }
  } while (!in_use_.compare_exchange_weak(used, used + bytes));

  try {
    if (enclosing_) enclosing_->charge(bytes, device, purpose);
  } catch (...) {
    in_use_ -= bytes;
    throw;
  }
}

void Budget::refund(std::size_t bytes) {
  in_use_ -= bytes;
  if (enclosing_) enclosing_->refund(bytes);
}

std::size_t Budget::limit() const { return enclosing_ ? std::min(limit_, enclosing_->limit()) : limit_; }

std::size_t Budget::available() const {
  const std::size_t own = limit_ - in_use_;
  return enclosing_ ? std::min(own, enclosing_->available()) : own;
}

std::size_t Budget::largest_allocation() const {
  const std::size_t own = std::min(limit_ - in_use_, allocation_limit_);
  return enclosing_ ? std::min(own, enclosing_->largest_allocation()) : own;
}

}  // namespace tandem
