#include "io/formats/safetensors.h"

#include <zlib.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/mapped_file.h"
#include "core/names.h"
#include "core/threads.h"
#include "io/bytes/text.h"
#include "io/formats/file_format.h"
#include "io/storage/array_storage.h"
#include "matrix/matrix.h"
#include "tandem/core/internal/output_file.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

using Json = nlohmann::json;

constexpr Index newest_version = 6;
constexpr Index block_bytes = 1 << 20;
constexpr Index length_bytes = 8;
constexpr Names<Dtype, 4> tensor_types{"tensor type", {"F32", "F64", "I32", "I64"}};

// The CRC-32 of each block of the pieces, laid end to end.
std::vector<std::uint32_t> checksums_of(const std::vector<std::string_view>& pieces) {
  Index total = 0;
  for (const std::string_view piece : pieces) total += std::ssize(piece);
  std::vector<std::uint32_t> sums(ceil_div(total, block_bytes));
  parallel_blocks(total, block_bytes, [&](Index begin, Index end) {
    uLong sum = 0;
    Index start = 0;
    for (const std::string_view piece : pieces) {
      const Index from = std::max(begin, start);
      const Index to = std::min(end, start + std::ssize(piece));
      if (from < to) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(&piece[from - start]), to - from);
      start += std::ssize(piece);
    }
    sums[begin / block_bytes] = static_cast<std::uint32_t>(sum);
  });
  return sums;
}

std::string_view bytes_of(const std::vector<std::uint32_t>& sums) {
  return {reinterpret_cast<const char*>(sums.data()), sums.size() * sizeof(std::uint32_t)};
}

std::string dump(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail<DataError>("a name or a label is not UTF-8");
  }
}

// The length, then the header with the checksums' entry, padded so that the data start at a multiple of 64.
std::string encode_header(Json header, Index data_bytes) {
  // The header holds the count of checksums, and its own length decides that count.
  for (Index count = 1;;) {
    header["checksums"] = {
        {"dtype", "U32"}, {"shape", Json::array({count})}, {"data_offsets", {data_bytes, data_bytes + 4 * count}}};
    std::string text = dump(header);
    const Index length = round_up(length_bytes + std::ssize(text), 64) - length_bytes;
    if (length > max_header_bytes) fail<DataError>("the names and labels take {}", describe_bytes(length));
    const Index needed = ceil_div(length_bytes + length + data_bytes, block_bytes);
    if (needed == count) {
      text.resize(length, ' ');
      return std::string(reinterpret_cast<const char*>(&length), length_bytes) + text;
    }
    count = needed;
  }
}

// The length of the JSON header, which the file starts with.
Index header_length(std::string_view file) { return static_cast<Index>(number_at(&file.front(), {'i', length_bytes})); }

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const Bytes& file) : file_(file) {}

  TensorFile read() {
    if (detect_format(file_.view) != FileFormat::safetensors) fail<DataError>("{} is not a Tandem file", file_.source);
    const Index length = header_length(file_.view);
    data_start_ = length_bytes + length;
    require_header(file_, data_start_);
    const Json header = Json::parse(file_.view.substr(length_bytes, length));

    TensorFile content;
    if (header.contains("__metadata__")) header["__metadata__"].get_to(content.metadata);
    check_format(content.metadata);
    verify(header.at("checksums"));
    for (const auto& entry : header.items()) {
      if (entry.key() == "__metadata__" || entry.key() == "checksums") continue;
      content.tensors[entry.key()] = tensor(entry.key(), entry.value());
    }
    return content;
  }

 private:
  void check_format(std::map<std::string, std::string>& metadata) const {
    if (metadata["format"] != "tandem") {
      fail<DataError>("{} is a safetensors file that Tandem did not write", file_.source);
    }
    if (const Index version = parse_integer(metadata["format_version"]).value_or(0);
        version < 1 || version > newest_version) {
      fail<DataError>("{} has format version {}, and this Tandem reads only up to version {}; use a newer one",
                      file_.source, in_quotes(metadata["format_version"]), newest_version);
    }
    metadata.erase("format");
    metadata.erase("format_version");
  }

  void verify(const Json& entry) const {
    const std::string_view stored = extent(entry);
    const std::size_t covered = stored.data() - file_.view.data();
    const std::vector<std::uint32_t> sums = checksums_of({file_.view.substr(0, covered)});
    if (covered + stored.size() != file_.view.size() || stored.size() != bytes_of(sums).size()) {
      fail<DataError>("{} is damaged: it has {} bytes, which its checksums do not cover", file_.source,
                      file_.view.size());
    }
    const Index wrong = std::ranges::mismatch(stored, bytes_of(sums)).in1 - stored.begin();
    if (wrong != std::ssize(stored)) {
      const Index begin = wrong / 4 * block_bytes;
      fail<DataError>("{} is damaged: bytes {} to {} do not match their checksum", file_.source, begin,
                      std::min<Index>(begin + block_bytes, static_cast<Index>(covered)));
    }
  }

  std::string_view extent(const Json& entry) const {
    const auto [begin, end] = pair_of(entry.at("data_offsets"));
    const std::string_view data = file_.view.substr(data_start_);
    if (begin > end) fail_header();
    if (end > std::ssize(data)) require_length({file_.source, data}, end);
    return data.substr(begin, end - begin);
  }

  Matrix tensor(const std::string& name, const Json& entry) const {
    const auto* const type = std::ranges::find(tensor_types.words, entry.at("dtype").get<std::string>());
    if (type == tensor_types.words.end()) fail_header();
    const auto dtype = static_cast<Dtype>(type - tensor_types.words.begin());
    const auto [rows, cols] = pair_of(entry.at("shape"));
    const std::string_view bytes = extent(entry);
    Index size = 0;
    if (__builtin_mul_overflow(rows, cols, &size) || __builtin_mul_overflow(size, size_of(dtype), &size) ||
        size != std::ssize(bytes)) {
      fail<DataError>("{} is damaged: the tensor {} does not have its shape", file_.source, in_quotes(name));
    }
    const Matrix view = Matrix::borrow(const_cast<char*>(bytes.data()), rows, cols, dtype, file_.owner);
    // An index's points are the bulk of a large file, and a search checks the file after reading them. All else is
    // copied: it holds positions, which would lead a search outside its arrays if they changed under it.
    return mapping_at(bytes.data()) == nullptr || name.ends_with("_leaves") ? view : view.clone();
  }

  std::pair<Index, Index> pair_of(const Json& json) const {
    if (json.size() != 2 || !json.at(0).is_number_unsigned() || !json.at(1).is_number_unsigned()) fail_header();
    const std::pair<Index, Index> pair(json[0].get<Index>(), json[1].get<Index>());
    if (pair.first < 0 || pair.second < 0) fail_header();
    return pair;
  }

  [[noreturn]] void fail_header() const { fail<DataError>("{} is damaged: its header makes no sense", file_.source); }

  const Bytes& file_;
  Index data_start_ = 0;
};

}  // namespace

void encode_safetensors(const TensorFile& content, const std::function<void(std::string_view)>& write) {
  Json header = {{"__metadata__", content.metadata}};
  header["__metadata__"]["format"] = "tandem";
  header["__metadata__"]["format_version"] = std::to_string(newest_version);

  std::vector<Matrix> held;
  std::vector<std::string_view> pieces(1);
  Index data_bytes = 0;
  // The format allows no gaps. With the wider types first, every tensor is aligned without any.
  for (const std::size_t element_bytes : {8, 4}) {
    for (const auto& [name, tensor] : content.tensors) {
      if (size_of(tensor.dtype()) != element_bytes) continue;
      const Matrix& host = held.emplace_back(on_host(tensor));
      const Index end = data_bytes + std::ssize(pieces.emplace_back(host_data<char>(host), host.bytes()));
      header[name] = {{"dtype", tensor_types[host.dtype()]},
                      {"shape", {host.rows(), host.cols()}},
                      {"data_offsets", {data_bytes, end}}};
      data_bytes = end;
    }
  }
  const std::string header_bytes = encode_header(std::move(header), data_bytes);
  pieces[0] = header_bytes;

  const auto check_sources = [&] {
    for (const std::string_view piece : pieces) require_unchanged_at(piece.data());
  };
  // The checksums come last, and must not vouch for what a mapped file lost meanwhile.
  write(bytes_of(while_unchanged(check_sources, [&] {
    for (const std::string_view piece : pieces) write(piece);
    return checksums_of(pieces);
  })));
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& content) {
  const ProfilePhase phase("save");
  OutputFile file(path);
  encode_safetensors(content, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

bool has_metadata(std::string_view bytes, std::string_view key, std::string_view value) {
  if (detect_format(bytes) != FileFormat::safetensors) return false;
  const std::string_view header = bytes.substr(length_bytes, header_length(bytes));
  return header.find(fmt::format(R"("{}":"{}")", key, value)) != std::string_view::npos;
}

TensorFile read_safetensors(const Bytes& bytes) {
  try {
    return while_unchanged([&] { bytes.require_unchanged(); }, [&] { return SafetensorsReader(bytes).read(); });
  } catch (const Json::exception&) {
    fail<DataError>("{} is damaged: its header makes no sense", bytes.source);
  }
}

std::string encode_list(const std::vector<std::string>& items) { return dump(Json(items)); }

std::vector<std::string> decode_list(const std::string& text) {
  try {
    return Json::parse(text).get<std::vector<std::string>>();
  } catch (const Json::exception&) {
    fail<DataError>("{} is not a list of strings", in_quotes(text));
  }
}

}  // namespace tandem
