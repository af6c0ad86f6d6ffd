#include <array>
#include <utility>

#include "core/fail.h"
#include "io/storage.h"
#include "io/text.h"

namespace tandem {
namespace {

using namespace std::string_view_literals;

// Formats that people may try, by their first bytes.
void refuse_other_formats(const Bytes& bytes) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 10> formats = {{
      {"PK\x03\x04", "a zip archive, such as an Excel workbook or a .npz"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook"},
      {"PAR1\x15", "a Parquet file"},
      {"ARROW1\0"sv, "an Arrow file"},
      {"\x89HDF", "an HDF5 file"},
      {"MATLAB 5.0 MAT", "a MATLAB file"},
      {"MATLAB 7.3 MAT", "a MATLAB file"},
      {"SIMPLE  =", "a FITS file"},
      {"\xfd\x37zXZ", "packed with xz"},
      {"\x28\xb5\x2f\xfd", "packed with zstd"},
  }};
  for (const auto& [magic, description] : formats) {
    if (bytes.view.starts_with(magic)) {
      fail<DataError>("{} is {}, which Tandem does not read; save the table as CSV or .npy", bytes.source, description);
    }
  }
}

std::unique_ptr<Table::Storage> parse(const Bytes& bytes, const TextOptions& options) {
  if (is_npy(bytes)) return read_npy(bytes);
  if (is_idx(bytes)) return read_idx(bytes);
  refuse_other_formats(bytes);
  return read_csv(options.encoding.empty() ? bytes : to_utf8(bytes, options.encoding), options);
}

Bytes unpacked(const Bytes& bytes) { return is_gzip(bytes) ? gunzip(bytes) : bytes; }

}  // namespace

Table read_table(const std::filesystem::path& path, const TextOptions& options) {
  const Bytes bytes = load_bytes(path);
  std::unique_ptr<Table::Storage> storage = parse(unpacked(bytes), options);
  if (is_gzip(bytes)) storage->format += ", packed with gzip";
  if (!options.names.empty()) {
    if (std::ssize(options.names) != storage->cols) {
      fail<ShapeError>("{} has {}, but --names gives {}", storage->source, counted(storage->cols, "column"),
                       options.names.size());
    }
    for (const std::string& name : options.names) {
      if (!is_utf8(name)) fail<OptionError>("the name {} is not UTF-8", in_quotes(name));
    }
    storage->names = options.names;
  }
  return Table(std::move(storage));
}

Table read_labels(const std::filesystem::path& path, const Table& data, const TextOptions& options) {
  const Bytes bytes = unpacked(load_bytes(path));
  std::unique_ptr<Table::Storage> storage = parse(bytes, {.encoding = options.encoding});
  // Among words, only the count can tell whether the first is a heading.
  if (storage->is_text && storage->rows == data.file_rows() + (storage->names.empty() ? 1 : -1)) {
    const bool has_words = storage->rows > 0 && !parse_number(storage->read_text(0, 0));
    if (has_words) storage = parse(bytes, {.encoding = options.encoding, .header = storage->names.empty()});
  }
  if (storage->rows != data.file_rows()) {
    fail<ShapeError>("{} has {}, but {} has {}", storage->source, counted(storage->rows, "row"), data.source(),
                     data.file_rows());
  }
  std::vector<Index> rows(data.rows());
  for (Index row = 0; row < data.rows(); ++row) rows[row] = data.file_row(row);
  return Table(std::move(storage)).select_rows(std::move(rows));
}

}  // namespace tandem
