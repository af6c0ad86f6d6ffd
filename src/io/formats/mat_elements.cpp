#include "io/formats/mat_elements.h"

#include <zlib.h>

#include "io/storage/array_storage.h"

namespace tandem {
namespace {

constexpr std::size_t mat_tag_bytes = 8;

// Enough of a packed variable to hold its names.
std::string unpacked_start(std::string_view packed) {
  std::string start(1024, '\0');
  uLongf size = start.size();
  uncompress(reinterpret_cast<Bytef*>(start.data()), &size, reinterpret_cast<const Bytef*>(packed.data()),
             packed.size());
  start.resize(size);
  return start;
}

// Removes an element from `rest` and returns its content, which lies within its tag if it is short.
std::string_view take_mat_element(std::string_view& rest, ElementType word) {
  if (rest.size() < mat_tag_bytes) return {};
  const auto short_size = static_cast<std::size_t>(number_at(&rest.front(), word)) >> 16;
  const auto size = short_size > 0 ? 0 : static_cast<std::size_t>(number_at(&rest[4], word));
  const std::string_view content = short_size > 0 ? rest.substr(4, short_size) : rest.substr(mat_tag_bytes, size);
  rest.remove_prefix(std::min(rest.size(), mat_tag_bytes + (size + 7) / 8 * 8));
  return content;
}

// An opaque object has its flags, and then its name, its system of classes, and its class.
void note_object(std::string_view variable, ElementType word, std::map<std::string, std::string>& objects) {
  constexpr Index opaque_class = 17;
  std::string_view rest = take_mat_element(variable, word);
  const std::string_view flags = take_mat_element(rest, word);
  if (flags.size() < 4 || static_cast<Index>(number_at(&flags.front(), word)) % 256 != opaque_class) return;
  const std::string name(take_mat_element(rest, word));
  take_mat_element(rest, word);
  objects[name] = take_mat_element(rest, word);
}

}  // namespace

std::map<std::string, std::string> scan_mat_elements(const Bytes& file) {
  constexpr std::size_t header_bytes = 128;
  constexpr double compressed = 15;
  require_header(file, header_bytes);
  const std::string_view version = file.view.substr(header_bytes - 4, 4);
  const ElementType word{'u', 4, version.ends_with("MI")};
  if (version[word.is_big_endian ? 0 : 1] != 1) return {};  // Version 7.3 is HDF5, which has no such elements.
  std::map<std::string, std::string> objects;
  for (std::string_view rest = file.view.substr(header_bytes); rest.size() >= mat_tag_bytes;) {
    const auto size = static_cast<std::size_t>(number_at(rest.data() + 4, word));
    if (size > rest.size() - mat_tag_bytes) {
      fail<DataError>("{} is damaged or cut short: it ends within a variable", file.source);
    }
    if (number_at(&rest.front(), word) == compressed) {
      // matio stops unpacking a variable before its checksum, and would take damage for data.
      verify_zlib_stream({file.source + ": a variable", rest.substr(mat_tag_bytes, size)});
      note_object(unpacked_start(rest.substr(mat_tag_bytes, size)), word, objects);
    } else {
      note_object(rest, word, objects);
    }
    rest.remove_prefix(mat_tag_bytes + size);
  }
  return objects;
}

}  // namespace tandem
