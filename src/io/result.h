#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "core/files.h"
#include "tandem/cluster/cluster.h"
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
  // Returns the file to commit, or null for standard output.
  virtual OutputFile* finish() = 0;
};

std::unique_ptr<BlockWriter> create_csv(const std::filesystem::path& path, std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_npy(const std::filesystem::path& path, Index rows, std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_npz(const std::filesystem::path& path, Index rows,
                                        const std::vector<ResultPart>& parts);

[[noreturn]] void fail_for_npz_stream(const std::filesystem::path& path);

// create_result() for a file that appears only if every rank's has been written.
std::unique_ptr<ResultWriter> create_own_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                std::vector<ResultPart> parts, const Cluster& cluster);

}  // namespace tandem
