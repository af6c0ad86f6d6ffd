#include "io/result/gzip_output.h"

#include <zlib.h>

#include <memory>
#include <vector>

#include "core/threads.h"

namespace tandem {
namespace {

constexpr Index gzip_piece_bytes = 1 << 18;

// Deflate blocks that end on a whole byte and refer to nothing before them, so that pieces can be joined.
std::string deflated_piece(std::string_view piece) {
  constexpr int memory_level = 8, flush_bytes = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, piece.size()) + flush_bytes, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
  stream.avail_in = static_cast<uInt>(piece.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_SYNC_FLUSH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

void GzipOutput::write(std::string_view bytes) {
  constexpr std::size_t batch_bytes = 64 * gzip_piece_bytes;
  waiting_ += bytes;
  while (waiting_.size() >= batch_bytes) pack(batch_bytes);
}

void GzipOutput::finish() {
  pack(waiting_.size());
  std::string end("\3\0", 2);  // An empty last block.
  for (const std::uint64_t word : {std::uint64_t{checksum_}, size_}) {
    for (int byte = 0; byte < 4; ++byte) end += static_cast<char>(word >> (8 * byte));
  }
  file_.write(end);
}

void GzipOutput::pack(std::size_t count) {
  if (size_ == 0) file_.write({"\x1f\x8b\x08\0\0\0\0\0\0\xff", 10});  // A header without a name, a time or a system.
  const std::string_view content = std::string_view(waiting_).substr(0, count);
  std::vector<std::string> pieces(ceil_div(std::ssize(content), gzip_piece_bytes));
  parallel_for(std::ssize(pieces),
               [&](Index i) { pieces[i] = deflated_piece(content.substr(i * gzip_piece_bytes, gzip_piece_bytes)); });
  for (const std::string& piece : pieces) file_.write(piece);
  checksum_ = static_cast<std::uint32_t>(crc32_z(checksum_, reinterpret_cast<const Bytef*>(content.data()), count));
  size_ += count;
  waiting_.erase(0, count);
}

}  // namespace tandem
