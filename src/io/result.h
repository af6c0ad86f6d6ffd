#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tandem/core/internal/output_file.h"
#include "tandem/io/result.h"

namespace tandem {

// A file format behind create_result(), which has checked that the blocks fit their parts and each other.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  // Writes the header, from the types and widths of the first block. That block is then passed to append() too.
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

struct ZipMember {
  std::string name;
  std::filesystem::path content;  // The file to copy.
};

// Fills an empty regular file with an archive of the members, uncompressed. Equal members make equal archives.
void write_zip(OutputFile& file, const std::vector<ZipMember>& members);

}  // namespace tandem
