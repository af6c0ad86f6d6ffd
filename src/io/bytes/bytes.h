#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tandem {

// A file's content, and whatever keeps it in memory.
struct Bytes {
  std::string source;  // The file's name, for messages.
  std::string_view view;
  std::shared_ptr<const void> owner;

  // Gives a mapped file's pages in this range back to the system's cache. They can still be read.
  void release(std::size_t begin, std::size_t end) const;
  // Throws if these are the bytes of a mapped file that has changed.
  void require_unchanged() const;
};

// Up to this size a file is copied, and nothing that later happens to it matters.
constexpr std::size_t max_copied_bytes = 32 << 20;

// Copies a small regular file and maps a large one. It reads a pipe or standard input ("-") to its end, and lets
// `check_start` refuse a long one by its first bytes.
Bytes load_bytes(const std::filesystem::path& path, const std::function<void(const Bytes&)>& check_start = {});

// Throws if that is more than so many packed bytes may grow to. docs/formats.md states the limit.
void check_unpacked_size(const std::string& source, std::size_t packed, std::size_t unpacked);

// Gives all of some content to its argument, a piece at a time. It may be called twice.
using Unpacker = std::function<void(const std::function<void(std::string_view)>&)>;
Bytes unpack(const std::string& source, std::size_t packed, const Unpacker& unpacker);

bool is_gzip(const Bytes& bytes);
Bytes gunzip(const Bytes& packed);
// Throws unless it unpacks within the limit and matches its checksum.
void verify_zlib_stream(const Bytes& packed);

Bytes to_utf8(const Bytes& text, const std::string& encoding);
Bytes without_byte_order_mark(Bytes text);

}  // namespace tandem
