#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "tandem/io/result.h"

namespace tandem {

// A file format behind create_result(), which has checked that the blocks fit their description and each
// other.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  // Comes first, with the first block, which shows the parts' types and widths.
  virtual void begin(std::span<const Matrix> block) = 0;
  virtual void append(std::span<const Matrix> block) = 0;
  virtual void commit() = 0;
};

std::unique_ptr<BlockWriter> create_csv(const std::filesystem::path& path, std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_npy(const std::filesystem::path& path, Index rows, std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_npz(const std::filesystem::path& path, Index rows,
                                        const std::vector<ResultPart>& parts);

}  // namespace tandem
