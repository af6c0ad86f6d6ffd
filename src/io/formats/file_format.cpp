#include "io/formats/file_format.h"

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

using namespace std::string_view_literals;

// Two zero bytes, an element type, and a count of dimensions.
bool is_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes.starts_with("\0\0"sv) &&
         "\x08\x09\x0b\x0c\x0d\x0e"sv.find(bytes[2]) != std::string_view::npos && bytes[3] > 0;
}

// The header's length in eight bytes, and then JSON.
bool starts_as_safetensors(std::string_view bytes) {
  if (bytes.size() <= 8 || bytes[8] != '{') return false;
  const double length = number_at(&bytes.front(), {'i', 8});
  return length > 0 && length <= max_header_bytes;
}

// Comments, the relation's name, and then an attribute.
bool is_arff(std::string_view bytes) {
  Lines lines(bytes);
  for (const std::string_view keyword : {"@relation", "@attribute"}) {
    std::string_view word = "%";
    while (word.starts_with('%')) {
      std::string_view line = lines.next().value_or("");
      word = take_word(line);
    }
    if (!equal_ignoring_case(word, keyword)) return false;
  }
  return true;
}

bool is_ply(std::string_view bytes) {
  Lines lines(bytes.substr(0, 4096));
  if (!bytes.starts_with("ply") || without_spaces(lines.next().value_or("")) != "ply") return false;
  const std::string_view second = lines.next().value_or("");
  return second.starts_with("format ") || second.starts_with("comment");
}

bool has_binary_values(std::string_view ply) {
  for (Lines lines(ply); std::optional<std::string_view> line = lines.next();) {
    if (take_word(*line) == "format") return take_word(*line).starts_with("binary_");
  }
  return false;
}

// The first line with more than a label decides.
bool is_libsvm(std::string_view bytes) {
  for (Lines lines(bytes.substr(0, 1 << 16)); const std::optional<std::string_view> line = lines.next();) {
    const std::vector<std::string_view> words = words_in(line->substr(0, line->find('#')), 4);
    // The format allows several labels in a row. Recognising them lets the reader say why it refuses them.
    const bool has_labels = words.size() > 2 && words[0].find_first_not_of("0123456789,") == std::string_view::npos;
    if (!words.empty() && !parse_number(words[0]) && !has_labels) return false;
    if (words.size() < 2) continue;
    return std::ranges::all_of(std::span(words).subspan(1), [](std::string_view word) {
      const std::vector<std::string_view> halves = split_at(word, ':');
      return halves.size() == 2 && (halves[0] == "qid" || parse_integer(halves[0])) &&
             halves[1].find_first_of(",;|") == std::string_view::npos;
    });
  }
  return false;
}

}  // namespace

FileFormat detect_format(std::string_view first_bytes) {
  const auto starts_with = [&](std::string_view signature) { return first_bytes.starts_with(signature); };
  if (starts_with("\x1f\x8b")) return FileFormat::gzip;
  if (starts_with("PK\x03\x04") || starts_with("PK\x05\x06")) return FileFormat::npz;
  if (starts_with("\x93NUMPY")) return FileFormat::npy;
  if (starts_with("SIMPLE  =")) return FileFormat::fits;
  if (starts_with("ENCOG-00")) return FileFormat::egb;
  if (starts_with("MATLAB ") && first_bytes.substr(0, 19).ends_with(" MAT-file")) return FileFormat::mat;
  if (without_byte_order_mark({"", first_bytes}).view.starts_with("encog,")) return FileFormat::encog_network;
  if (nerv_chunk_length(Lines(first_bytes.substr(0, 64)).next().value_or(""))) return FileFormat::nerv_chunks;
  if (is_idx(first_bytes)) return FileFormat::idx;
  if (starts_as_safetensors(first_bytes)) return FileFormat::safetensors;
  if (is_ply(first_bytes)) return has_binary_values(first_bytes) ? FileFormat::binary_ply : FileFormat::ascii_ply;
  if (is_arff(first_bytes.substr(0, 1 << 20))) return FileFormat::arff;
  return is_libsvm(first_bytes) ? FileFormat::libsvm : FileFormat::text;
}

std::optional<FileFormat> format_by_extension(const std::filesystem::path& path) {
  const auto ends_in = [own = path.extension().string()](const char* other) { return equal_ignoring_case(own, other); };
  if (ends_in("") || ends_in(".csv") || ends_in(".tsv") || ends_in(".txt")) return FileFormat::text;
  if (ends_in(".npy")) return FileFormat::npy;
  if (ends_in(".npz")) return FileFormat::npz;
  if (ends_in(".gz")) return FileFormat::gzip;
  if (ends_in(".fits") || ends_in(".fit")) return FileFormat::fits;
  if (ends_in(".ply")) return FileFormat::binary_ply;
  if (ends_in(".parquet")) return FileFormat::parquet;
  if (ends_in(".eg")) return FileFormat::encog_network;
  if (ends_in(".onnx")) return FileFormat::onnx;
  if (ends_in(".c")) return FileFormat::c_source;
  return std::nullopt;
}

std::optional<Index> nerv_chunk_length(std::string_view line) {
  line = without_spaces(line);
  const bool is_header =
      std::ssize(line) == nerv_chunk_header_bytes - 1 && line.starts_with('[') && line.ends_with(']');
  return is_header ? parse_integer(line.substr(1, line.size() - 2)) : std::nullopt;
}

}  // namespace tandem
