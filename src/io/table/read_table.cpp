#include <array>
#include <utility>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/formats.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

using namespace std::string_view_literals;
using Storage = std::unique_ptr<TableStorage>;

// Formats that people may try, by their first bytes.
void refuse_other_formats(const Bytes& bytes) {
  static constexpr std::array<std::array<std::string_view, 3>, 12> formats = {{
      {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
      {"PAR1\x15", "a Parquet file", "convert it to CSV or .npy, as with pandas.read_parquet(FILE).to_csv(NEW)"},
      {"ARROW1\0"sv, "an Arrow file", "convert it to CSV or .npy, as with pandas.read_feather(FILE).to_csv(NEW)"},
      {"\x89HDF", "an HDF5 file", "save the data set as .npy, as with h5py and numpy.save"},
      {"SQLite format 3\0"sv, "an SQLite database", "export the table with sqlite3 -csv -header"},
      {"\x80\x04\x95", "a Python pickle", "save the table as CSV or .npy"},
      {"\x80\x05\x95", "a Python pickle", "save the table as CSV or .npy"},
      {"\xfd\x37zXZ", "packed with xz", "pipe it in with xz -dc FILE | tandem ... -"},
      {"\x28\xb5\x2f\xfd", "packed with zstd", "pipe it in with zstd -dc FILE | tandem ... -"},
      {"BZh91AY&SY", "packed with bzip2", "pipe it in with bzip2 -dc FILE | tandem ... -"},
      {"# Created by Octave", "one of Octave's text files", "save it with save -v7"},
      {"encog,BasicNetwork,", "one of Encog's networks", "give it as a model"},
  }};
  for (const auto& [magic, description, remedy] : formats) {
    if (bytes.view.starts_with(magic)) {
      fail<DataError>("{} is {}, which Tandem does not read as a table; {}", bytes.source, description, remedy);
    }
  }
  if (is_mat_of_version_4(bytes)) {
    fail<DataError>("{} is a MATLAB file of version 4, which Tandem does not read; save it with save -v7",
                    bytes.source);
  }
  if (bytes.view.size() >= 512 && bytes.view.substr(257).starts_with("ustar")) {
    fail<DataError>("{} is a tar archive; unpack it first", bytes.source);
  }
}

void require_no_variable(const Bytes& bytes, const ReadRequest& request) {
  if (request.variable.empty()) return;
  fail<DataError>("cannot choose {}: {} holds one array", in_quotes(request.variable), bytes.source);
}

Storage parse_text(const Bytes& bytes, const ReadRequest& request, const TextOptions& options) {
  if (request.variable == "matrix") return read_nerv_matrix(bytes);
  const bool is_delimited = options.delimiter || options.decimal || options.header.has_value();
  if (!is_delimited && is_libsvm(bytes)) return choose_array(open_libsvm(bytes), request);
  require_no_variable(bytes, request);

  const NervLikelihood nerv = is_delimited ? NervLikelihood::no : nerv_matrix_likelihood(bytes);
  Storage storage =
      nerv >= NervLikelihood::likely ? read_nerv_matrix(bytes) : read_csv(bytes, options, request.cluster);
  if (nerv == NervLikelihood::likely) {
    storage->notes.emplace_back("the first line is taken for the size of a matrix; if it is data, pass --header no");
  } else if (nerv == NervLikelihood::perhaps) {
    storage->notes.emplace_back(
        "the first line is taken for data; if it is the size of a matrix, add :matrix to the name");
  }
  return storage;
}

Storage parse_unpacked(const Bytes& bytes, ReadRequest request, const TextOptions& options) {
  if (is_zip(bytes)) return choose_array(open_npz(bytes), request);
  if (is_fits(bytes)) return read_fits(bytes, request.variable);
  if (is_nerv_chunks(bytes)) return choose_array(open_nerv_chunks(bytes), request);
  if (is_egb(bytes)) {
    const bool is_of_2010 = request.variable == "2010";
    if (is_of_2010) request.variable.clear();
    return choose_array(open_egb(bytes, is_of_2010), request);
  }
  if (is_npy(bytes) || is_idx(bytes)) {
    require_no_variable(bytes, request);
    return is_npy(bytes) ? read_npy(bytes) : read_idx(bytes);
  }
  refuse_other_formats(bytes);

  // A command's encoding is for all of its files, and would garble binary values.
  const bool converts = !options.encoding.empty() && !is_binary_ply(bytes);
  const Bytes text = without_byte_order_mark(converts ? to_utf8(bytes, options.encoding) : bytes);
  if (!is_ply(text)) return parse_text(text, request, options);
  require_no_variable(bytes, request);
  return read_ply(text);
}

// A stream that can be no table, such as /dev/urandom, need not be read to its end.
void check_stream_start(const Bytes& bytes, const TextOptions& options) {
  if (is_gzip(bytes) || is_zip(bytes) || is_fits(bytes) || is_npy(bytes) || is_idx(bytes) || is_egb(bytes) ||
      is_mat(bytes) || is_ply(bytes)) {
    return;
  }
  refuse_other_formats(bytes);
  if (options.encoding.empty() && bytes.view.substr(0, 1 << 16).find('\0') != std::string_view::npos) {
    fail_for_unknown_format(bytes.source);
  }
}

// A file that is open, and the variable that its path chose.
struct OpenedFile {
  OpenedFile(const std::filesystem::path& path, const TextOptions& options)
      : file(file_of(path)),
        variable(path.native().substr(std::min(file.native().size() + 1, path.native().size()))),
        stored(load_bytes(file, [&](const Bytes& start) { check_stream_start(start, options); })) {}

  Storage parse(const TextOptions& options, bool is_labels, const Cluster& cluster = {}) const {
    return while_unchanged([&] { stored.require_unchanged(); },
                           [&] { return parse_table(stored, file, {variable, is_labels, cluster}, options); });
  }

  std::filesystem::path file;
  std::string variable;
  Bytes stored;
};

Table for_rows_of(const Table& data, Storage storage) {
  // MATLAB's users often save labels as a row.
  const bool is_row = storage->rows == 1 && storage->cols == data.file_rows() && !storage->is_text;
  if (storage->rows != data.file_rows() && !is_row) {
    fail<ShapeError>("{} has {}, but {} has {}", storage->source, counted(storage->rows, "row"), data.source(),
                     data.file_rows());
  }
  Table labels(std::move(storage));
  if (is_row) labels = Table(read_all(labels).reshape(labels.cols(), 1));
  std::vector<Index> rows(data.rows());
  for (Index row = 0; row < data.rows(); ++row) rows[row] = data.file_row(row);
  return labels.select_rows(std::move(rows));
}

}  // namespace

Storage parse_table(const Bytes& stored, const std::filesystem::path& file, const ReadRequest& request,
                    const TextOptions& options) {
  const Bytes bytes = is_gzip(stored) ? gunzip(stored) : stored;
  if (is_mat(bytes)) {
    std::error_code absent;
    if (is_gzip(stored) || file == "-" || !std::filesystem::is_regular_file(file, absent)) {
      fail<DataError>("{} is a MATLAB file, which can be read only from a plain file on disk", bytes.source);
    }
    return choose_array(open_mat(bytes, file), request);
  }
  Storage storage = parse_unpacked(bytes, request, options);
  if (storage->read_labels) {  // They are read later.
    storage->read_labels = [read = storage->read_labels, bytes] {
      return while_unchanged([&] { bytes.require_unchanged(); }, read);
    };
  }
  if (is_gzip(stored)) storage->format += ", packed with gzip";
  return storage;
}

std::filesystem::path file_of(const std::filesystem::path& path) {
  std::error_code absent;
  const std::filesystem::path before = path.native().substr(0, path.native().rfind(':'));
  return !std::filesystem::exists(path, absent) && std::filesystem::is_regular_file(before, absent) ? before : path;
}

std::optional<Table> Table::own_labels() const {
  if (!storage_->read_labels) return std::nullopt;
  return for_rows_of(*this, storage_->read_labels());
}

std::optional<Table> Table::own_weights() const {
  if (!storage_->read_weights) return std::nullopt;
  return for_rows_of(*this, storage_->read_weights());
}

Table read_table(const std::filesystem::path& path, const TextOptions& options) {
  return read_shared_table(path, options, {});
}

Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster) {
  const ProfilePhase phase("read_table");
  Storage storage = OpenedFile(path, options).parse(options, false, cluster);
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
  const OpenedFile source(path, options);
  const std::string_view start = source.stored.view.substr(0, 4096);
  const bool has_bare_commas =
      start.find(',') != std::string_view::npos && start.find_first_of(".\"") == std::string_view::npos;
  Storage storage =
      source.parse({.encoding = options.encoding, .decimal = has_bare_commas ? options.decimal : std::nullopt}, true);
  // Among words, only the count can tell whether the first is a heading.
  if (storage->is_text && storage->rows == data.file_rows() + (storage->names.empty() ? 1 : -1)) {
    // Without rows, the only line was taken for a heading, and so is no number.
    const std::string first = storage->rows > 0 ? storage->read_text(0, 0) : "";
    const bool has_words = !parse_number(first, '.') && !parse_number(first, ',');
    if (has_words) storage = source.parse({.encoding = options.encoding, .header = storage->names.empty()}, true);
  }
  return for_rows_of(data, std::move(storage));
}

}  // namespace tandem
