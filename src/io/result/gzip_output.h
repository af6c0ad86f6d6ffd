#pragma once

#include <string>
#include <string_view>

#include "tandem/core/internal/output_file.h"

namespace tandem {

// Writes one gzip member. Pieces of a fixed size are packed in parallel, so the bytes depend on the content alone.
class GzipOutput {
 public:
  explicit GzipOutput(OutputFile& file) : file_(file) {}

  void write(std::string_view bytes);
  void finish();

 private:
  void pack(std::size_t count);

  OutputFile& file_;
  std::string waiting_;
  std::uint64_t size_ = 0;  // Of the content that has been packed.
  std::uint32_t checksum_ = 0;
};

}  // namespace tandem
