#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/fail.h"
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
std::unique_ptr<BlockWriter> create_fits(const std::filesystem::path& path, std::optional<Index> rows,
                                         std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_ply(const std::filesystem::path& path, std::vector<ResultPart> parts);
std::unique_ptr<BlockWriter> create_parquet(const std::filesystem::path& path, std::vector<ResultPart> parts);
// Throws FileError, with the line that installs it, if the library that writes Parquet is absent.
void require_parquet_library(const std::filesystem::path& path);

// For a format that must be a regular file.
[[noreturn]] inline void fail_for_stream(const std::filesystem::path& path) {
  fail<FileError>("cannot write {}: a {} must be a regular file; a pipe can take .npy or CSV", path.string(),
                  path.extension().string());
}

// Whether padding `rows` texts to the longest would take far too much room. The lengths are in characters.
constexpr bool wastes_room(Index longest, double mean, Index rows, double character_bytes) {
  return longest > 1000 &&
         character_bytes * (static_cast<double>(longest) - mean) * static_cast<double>(rows) > 256 << 20;
}

struct ZipMember {
  std::string name;
  std::filesystem::path content;  // The file to copy.
};

// Fills an empty regular file with an archive of the members, uncompressed. Equal members make equal archives.
void write_zip(OutputFile& file, const std::vector<ZipMember>& members);

}  // namespace tandem
