#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/bytes/bytes.h"
#include "tandem/matrix/matrix.h"

// Tandem's own files: safetensors, marked with a format version and ending in checksums. See docs/models.md.

namespace tandem {

struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Matrix> tensors;
};

// Passes the file's bytes to `write`, a piece at a time.
void encode_safetensors(const TensorFile& content, const std::function<void(std::string_view)>& write);
void write_safetensors(const std::filesystem::path& path, const TensorFile& content);

// Whether `bytes` start with a header that has this entry, spelt as Tandem writes it. Nothing is parsed or verified.
bool has_metadata(std::string_view bytes, std::string_view key, std::string_view value);
// Checks the format, its version and the checksums. The tensors are views of `bytes`, unless the file is mapped: then
// all but an index's leaves are copied.
TensorFile read_safetensors(const Bytes& bytes);

// Metadata are strings, so a list is kept as the text of a JSON array.
std::string encode_list(const std::vector<std::string>& items);
std::vector<std::string> decode_list(const std::string& text);

}  // namespace tandem
