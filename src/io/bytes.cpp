#include "io/bytes.h"

#include <iconv.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <new>

#include "core/fail.h"
#include "core/files.h"

namespace tandem {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr std::size_t step_bytes = 1 << 18;

Bytes owning(std::string source, std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {std::move(source), *owner, owner};
}

// Makes room for step_bytes after the first `used`, and returns where that room starts.
char* extend(std::string& content, std::size_t used, const std::string& source) {
  try {
    content.resize(used + step_bytes);
  } catch (const std::bad_alloc&) {
    fail<MemoryError>("{} does not fit in memory: it holds more than {}", source, describe_bytes(used));
  }
  return content.data() + used;
}

Bytes read_stream(std::FILE* stream, const std::string& source) {
  std::string content;
  std::size_t used = 0;
  while (std::feof(stream) == 0) {
    used += std::fread(extend(content, used, source), 1, step_bytes, stream);
    if (std::ferror(stream) != 0) fail<FileError>("cannot read {}: {}", source, system_error_text());
  }
  content.resize(used);
  return owning(source, std::move(content));
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

Bytes load_bytes(const std::filesystem::path& path) {
  if (path == "-") return read_stream(stdin, "standard input");
  std::error_code unknown;
  if (std::filesystem::is_regular_file(path, unknown)) {
    const auto file = std::make_shared<const MappedFile>(path);
    return {path.string(), file->bytes(), file};
  }
  const std::unique_ptr<std::FILE, CloseFile> stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) fail<FileError>("cannot open {}: {}", path.string(), system_error_text());
  return read_stream(stream.get(), path.string());
}

bool is_gzip(const Bytes& bytes) { return bytes.view.starts_with(gzip_magic); }

Bytes gunzip(const Bytes& packed) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) fail<MemoryError>("cannot unpack {}", packed.source);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);

  std::string content;
  std::size_t used = 0;
  for (std::string_view rest = packed.view;;) {
    const std::size_t offered = std::min(rest.size(), step_bytes);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(extend(content, used, packed.source));
    stream.avail_out = step_bytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(offered - stream.avail_in);
    used += step_bytes - stream.avail_out;

    if (status == Z_STREAM_END && rest.find_first_not_of('\0') == std::string_view::npos) break;
    if (status == Z_STREAM_END) {
      inflateReset(&stream);  // Members may follow one another, as bgzip and `cat a.gz b.gz` leave them.
    } else if (status == Z_BUF_ERROR) {
      fail<DataError>("{} is cut short: its gzip data stop at byte {}", packed.source, packed.view.size());
    } else if (status != Z_OK) {
      fail<DataError>("{} is damaged before byte {}: {}", packed.source, packed.view.size() - rest.size(),
                      stream.msg != nullptr ? stream.msg : zError(status));
    }
  }
  content.resize(used);
  return owning(packed.source, std::move(content));
}

Bytes to_utf8(const Bytes& text, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail<OptionError>("unknown encoding '{}'; `iconv --list` gives the names", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> cleanup(converter, iconv_close);

  std::string content;
  std::size_t used = 0;
  char* in = const_cast<char*>(text.view.data());
  for (std::size_t in_left = text.view.size(); in_left > 0;) {
    char* out = extend(content, used, text.source);
    std::size_t out_left = step_bytes;
    if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1) && errno != E2BIG) {
      fail<DataError>("{} is not {} text at byte {}", text.source, encoding, text.view.size() - in_left);
    }
    used += step_bytes - out_left;
  }
  content.resize(used);
  return owning(text.source, std::move(content));
}

}  // namespace tandem
