#include "io/bytes/bytes.h"

#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "device/memory/host_memory.h"
#include "tandem/device/device.h"

namespace tandem {
namespace {

constexpr std::size_t step_bytes = 1 << 18;

// realloc moves a large block's pages without copying them, so the peak is the content's size.
class GrowingBytes {
 public:
  explicit GrowingBytes(std::string source) : source_(std::move(source)) {}
  GrowingBytes(const GrowingBytes&) = delete;
  GrowingBytes& operator=(const GrowingBytes&) = delete;
  ~GrowingBytes() { std::free(data_); }

  void append(std::string_view piece) {
    if (piece.empty()) return;
    if (size_ + piece.size() > capacity_) {
      capacity_ = size_ + size_ / 4 + piece.size();
      void* const grown = std::realloc(data_, capacity_);
      if (grown == nullptr) {
        fail<MemoryError>("{} does not fit in memory: it holds more than {}", source_, describe_bytes(size_));
      }
      data_ = static_cast<char*>(grown);
    }
    std::memcpy(data_ + size_, piece.data(), piece.size());
    size_ += piece.size();
  }

  std::string_view view() const { return {data_, size_}; }

  Bytes finish() {
    const std::shared_ptr<char> owner(std::exchange(data_, nullptr), std::free);
    return {source_, {owner.get(), size_}, owner};
  }

 private:
  std::string source_;
  char* data_ = nullptr;
  std::size_t size_ = 0, capacity_ = 0;
};

// The most that may be held of content whose size is not known beforehand.
std::size_t max_held_bytes() { return Device().info().memory_bytes / 2; }

// Whether content is periodic, like that of `yes` or /dev/zero. The start of text is skipped, as it may be a header.
// The start of binary content is not, since a sound file's header may well be followed by zeros.
bool only_repeats(std::string_view content) {
  constexpr std::size_t longest_unit = 1 << 17;
  if (content.substr(0, longest_unit).find('\0') == std::string_view::npos) content.remove_prefix(longest_unit);
  const void* const again = memmem(content.data() + 1, 2 * longest_unit, content.data(), longest_unit);
  if (again == nullptr) return false;
  return content.starts_with(content.substr(static_cast<const char*>(again) - content.data()));
}

Bytes read_stream(std::FILE* stream, const std::string& source, const std::function<void(const Bytes&)>& check_start) {
  constexpr std::size_t long_stream_bytes = 64 << 20;
  GrowingBytes content(source);
  for (std::vector<char> piece(step_bytes); std::feof(stream) == 0;) {
    const std::size_t before = content.view().size();
    content.append({piece.data(), std::fread(piece.data(), 1, step_bytes, stream)});
    if (std::ferror(stream) != 0) fail<FileError>("cannot read {}: {}", source, system_error_text());
    const std::string_view so_far = content.view();
    if (before <= long_stream_bytes && so_far.size() > long_stream_bytes) {
      if (only_repeats(so_far)) {
        fail<DataError>("{} seems endless: it only repeats itself for {}; if it does end, save it to a file first",
                        source, describe_bytes(long_stream_bytes));
      }
      if (check_start) check_start({source, so_far});
    }
    if (so_far.size() > long_stream_bytes && so_far.size() > max_held_bytes()) {
      fail<DataError>("{} has not ended after {}, which is half of the memory; if it does end, save it to a file first",
                      source, describe_bytes(max_held_bytes()));
    }
  }
  return content.finish();
}

Bytes read_regular_file(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() > max_copied_bytes) {
    const auto mapped = std::make_shared<const MappedFile>(path);
    return {file.name(), mapped->bytes(), mapped};
  }
  const std::shared_ptr<char> copy(static_cast<char*>(allocate_on_host(file.size())), free_on_host);
  if (!copy) fail<MemoryError>("{} does not fit in memory: it holds {}", file.name(), describe_bytes(file.size()));
  file.read(copy.get());
  return {file.name(), {copy.get(), file.size()}, copy};
}

// `wrapping` is zlib's code for the header and checksum around the data.
void inflate_members(const Bytes& packed, int wrapping, const std::function<void(std::string_view)>& take) {
  z_stream stream{};
  if (inflateInit2(&stream, wrapping) != Z_OK) fail<MemoryError>("cannot unpack {}", packed.source);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);

  std::vector<char> piece(step_bytes);
  for (std::string_view rest = packed.view;;) {
    const std::size_t offered = std::min(rest.size(), step_bytes);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = step_bytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(offered - stream.avail_in);
    take({piece.data(), step_bytes - stream.avail_out});

    if (status == Z_STREAM_END && rest.find_first_not_of('\0') == std::string_view::npos) return;
    if (status == Z_STREAM_END) {
      inflateReset(&stream);  // Members may follow one another, as bgzip and `cat a.gz b.gz` leave them.
    } else if (status == Z_BUF_ERROR) {
      fail<DataError>("{} is cut short: its gzip data stop at byte {}", packed.source, packed.view.size());
    } else if (status != Z_OK) {
      fail<DataError>("{} is damaged before byte {}: {}", packed.source, packed.view.size() - rest.size(),
                      stream.msg != nullptr ? stream.msg : zError(status));
    }
  }
}

}  // namespace

void Bytes::release(std::size_t begin, std::size_t end) const {
  if (mapping_at(view.data()) == nullptr) return;
  // A fault maps the pages around it too, which a neighbouring range may already have given back.
  constexpr std::size_t margin = 1 << 17;
  const char* const first = view.data() + begin - std::min(begin, margin);
  const char* const last = view.data() + std::min(view.size(), end + margin);
  const char* const page = first - reinterpret_cast<std::uintptr_t>(first) % getpagesize();
  madvise(const_cast<char*>(page), last - page, MADV_DONTNEED);
}

void Bytes::require_unchanged() const { require_unchanged_at(view.data()); }

Bytes load_bytes(const std::filesystem::path& path, const std::function<void(const Bytes&)>& check_start) {
  if (path == "-") return read_stream(stdin, "standard input", check_start);
  std::error_code unknown;
  if (std::filesystem::is_regular_file(path, unknown)) return read_regular_file(path);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!stream) fail<FileError>("cannot open {}: {}", path.string(), system_error_text());
  return read_stream(stream.get(), path.string(), check_start);
}

void check_unpacked_size(const std::string& source, std::size_t packed, std::size_t unpacked) {
  const std::size_t limit = std::min(max_held_bytes(), std::max<std::size_t>(1 << 30, 250 * packed));
  if (unpacked <= limit) return;
  fail<DataError>("{} unpacks to more than its limit of {}; if the file is sound, store it unpacked", source,
                  describe_bytes(limit));
}

Bytes unpack(const std::string& source, std::size_t packed, const Unpacker& unpacker) {
  // Content that grows suspiciously is measured to its end before any more of it is kept.
  const std::size_t trusted = std::max<std::size_t>(32 << 20, 30 * packed);
  GrowingBytes content(source);
  std::size_t size = 0;
  std::size_t kept = 0;
  unpacker([&](std::string_view piece) {
    check_unpacked_size(source, packed, size += piece.size());
    if (size > trusted) return;
    content.append(piece);
    kept = size;
  });
  if (kept == size) return content.finish();
  unpacker([&](std::string_view piece) {
    const std::size_t repeated = std::min(kept, piece.size());
    kept -= repeated;
    content.append(piece.substr(repeated));
  });
  return content.finish();
}

Bytes gunzip(const Bytes& packed) {
  return unpack(packed.source, packed.view.size(),
                [&](const auto& take) { inflate_members(packed, MAX_WBITS + 16, take); });
}

void verify_zlib_stream(const Bytes& packed) {
  std::size_t size = 0;
  inflate_members(packed, MAX_WBITS, [&](std::string_view piece) {
    check_unpacked_size(packed.source, packed.view.size(), size += piece.size());
  });
}

Bytes to_utf8(const Bytes& text, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail<OptionError>("unknown encoding '{}'; `iconv --list` gives the names", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> cleanup(converter, iconv_close);

  GrowingBytes content(text.source);
  std::vector<char> piece(step_bytes);
  char* in = const_cast<char*>(text.view.data());
  for (std::size_t in_left = text.view.size(); in_left > 0;) {
    char* out = piece.data();
    std::size_t out_left = step_bytes;
    if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1) && errno != E2BIG) {
      fail<DataError>("{} is not {} text at byte {}", text.source, encoding, text.view.size() - in_left);
    }
    content.append({piece.data(), out});
  }
  return content.finish();
}

Bytes without_byte_order_mark(Bytes text) {
  if (text.view.starts_with("\xef\xbb\xbf")) text.view.remove_prefix(3);
  return text;
}

}  // namespace tandem
