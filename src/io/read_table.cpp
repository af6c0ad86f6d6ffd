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
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 8> formats = {{
      {"PK\x03\x04", "a zip archive, such as an Excel workbook or a .npz"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook"},
      {"PAR1\x15", "a Parquet file"},
      {"ARROW1\0"sv, "an Arrow file"},
      {"\x89HDF", "an HDF5 file"},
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

Bytes unpacked(const Bytes& bytes) { return is_gzip(bytes) ? gunzip(bytes) : bytes; }

// A file that is open and unpacked, and the variable that its path chose.
struct Source {
  explicit Source(const std::filesystem::path& path)
      : file(file_of(path)),
        variable(path.native().substr(std::min(file.native().size() + 1, path.native().size()))),
        stored(load_bytes(file)),
        bytes(unpacked(stored)) {}

  std::unique_ptr<Table::Storage> parse(const TextOptions& options, bool is_labels) const {
    if (is_mat(bytes)) {
      if (is_gzip(stored) || !std::filesystem::is_regular_file(file)) {
        fail<DataError>("{} is a MATLAB file, which can be read only from a plain file on disk", bytes.source);
      }
      return read_mat(file, variable, is_labels);
    }
    if (!variable.empty()) fail<DataError>("cannot choose {}: {} holds one array", in_quotes(variable), bytes.source);
    if (is_npy(bytes)) return read_npy(bytes);
    if (is_idx(bytes)) return read_idx(bytes);
    refuse_other_formats(bytes);
    return read_csv(options.encoding.empty() ? bytes : to_utf8(bytes, options.encoding), options);
  }

  std::filesystem::path file;
  std::string variable;
  Bytes stored, bytes;
};

Table for_rows_of(const Table& data, std::unique_ptr<Table::Storage> labels) {
  if (labels->rows != data.file_rows()) {
    fail<ShapeError>("{} has {}, but {} has {}", labels->source, counted(labels->rows, "row"), data.source(),
                     data.file_rows());
  }
  std::vector<Index> rows(data.rows());
  for (Index row = 0; row < data.rows(); ++row) rows[row] = data.file_row(row);
  return Table(std::move(labels)).select_rows(std::move(rows));
}

}  // namespace

std::filesystem::path file_of(const std::filesystem::path& path) {
  std::error_code absent;
  const std::filesystem::path before = path.native().substr(0, path.native().rfind(':'));
  return !std::filesystem::exists(path, absent) && std::filesystem::is_regular_file(before, absent) ? before : path;
}

std::optional<Table> Table::own_labels() const {
  if (!storage_->read_labels) return std::nullopt;
  return for_rows_of(*this, storage_->read_labels());
}

Table read_table(const std::filesystem::path& path, const TextOptions& options) {
  const Source source(path);
  std::unique_ptr<Table::Storage> storage = source.parse(options, false);
  if (is_gzip(source.stored)) storage->format += ", packed with gzip";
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
  const Source source(path);
  std::unique_ptr<Table::Storage> storage = source.parse({.encoding = options.encoding}, true);
  // Among words, only the count can tell whether the first is a heading.
  if (storage->is_text && storage->rows == data.file_rows() + (storage->names.empty() ? 1 : -1)) {
    const bool has_words = storage->rows > 0 && !parse_number(storage->read_text(0, 0));
    if (has_words) storage = source.parse({.encoding = options.encoding, .header = storage->names.empty()}, true);
  }
  return for_rows_of(data, std::move(storage));
}

}  // namespace tandem
