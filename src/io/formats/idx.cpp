// MNIST's format: two zero bytes, a type, a count of dimensions, their sizes, and the values, all big-endian.

#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

std::optional<ElementType> idx_type(char code) {
  switch (code) {
    case 0x08: return ElementType{'u', 1};
    case 0x09: return ElementType{'i', 1};
    case 0x0b: return ElementType{'i', 2, true};
    case 0x0c: return ElementType{'i', 4, true};
    case 0x0d: return ElementType{'f', 4, true};
    case 0x0e: return ElementType{'f', 8, true};
    default: return std::nullopt;
  }
}

}  // namespace

bool is_idx(const Bytes& bytes) {
  const std::string_view view = bytes.view;
  return view.size() >= 4 && view[0] == 0 && view[1] == 0 && idx_type(view[2]) && view[3] > 0;
}

std::unique_ptr<TableStorage> read_idx(Bytes bytes) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes.view[at]); };
  const ElementType type = idx_type(bytes.view[2]).value_or(ElementType());
  std::vector<Index> shape(byte(3));
  const std::size_t header_bytes = 4 + 4 * shape.size();
  require_header(bytes, header_bytes);
  for (std::size_t at = 4; at < header_bytes; ++at) shape[at / 4 - 1] = shape[at / 4 - 1] << 8 | byte(at);

  bytes.view.remove_prefix(header_bytes);
  std::unique_ptr<TableStorage> storage = store_dense_array(std::move(bytes), type, shape);
  storage->format = "IDX, " + storage->format;
  return storage;
}

}  // namespace tandem
