// MNIST's format: two zero bytes, a type, a count of dimensions, their sizes, and the values, all big-endian.

#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

ElementType idx_type(char code) {
  switch (code) {
    case 0x08: return {'u', 1};
    case 0x09: return {'i', 1};
    case 0x0b: return {'i', 2, true};
    case 0x0c: return {'i', 4, true};
    case 0x0d: return {'f', 4, true};
    default: return {'f', 8, true};  // 0x0e, the only other code that detect_format() accepts.
  }
}

}  // namespace

std::unique_ptr<TableStorage> read_idx(Bytes bytes) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes.view[at]); };
  const ElementType type = idx_type(bytes.view[2]);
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
