#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tandem {

// A file's content, and whatever keeps it in memory.
struct Bytes {
  std::string source;  // The file's name, for messages.
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Maps a regular file, and reads a pipe or standard input ("-") to its end.
Bytes load_bytes(const std::filesystem::path& path);

bool is_gzip(const Bytes& bytes);
Bytes gunzip(const Bytes& packed);

Bytes to_utf8(const Bytes& text, const std::string& encoding);

}  // namespace tandem
