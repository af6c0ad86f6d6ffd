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

// Copies a small regular file and maps a large one. A pipe or standard input ("-") is read to its end, and
// `check_start` may refuse a long stream by its first bytes.
Bytes load_bytes(const std::filesystem::path& path, const std::function<void(const Bytes&)>& check_start = {});

// Guards against decompression bombs: throws if `unpacked` is too large for `packed`. docs/formats.md states the limit.
void check_unpacked_size(const std::string& source, std::size_t packed, std::size_t unpacked);

// Passes decompressed content to its argument, a piece at a time. unpack() may run it twice.
using Unpacker = std::function<void(const std::function<void(std::string_view)>&)>;
Bytes unpack(const std::string& source, std::size_t packed, const Unpacker& unpacker);

Bytes gunzip(const Bytes& packed);
// Throws unless the zlib stream unpacks within the limit and matches its checksum.
void verify_zlib_stream(const Bytes& packed);

Bytes to_utf8(const Bytes& text, const std::string& encoding);
Bytes without_byte_order_mark(Bytes text);

}  // namespace tandem
