#include <array>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/csv/detect_layout.h"
#include "io/formats.h"
#include "io/formats/file_format.h"
#include "io/formats/library_signatures.h"
#include "io/table.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

// Refuses a stream that can be no table, such as /dev/urandom, without reading it to its end.
void check_stream_start(const Bytes& bytes, const TextOptions& options) {
  using enum FileFormat;
  constexpr std::array self_describing = {gzip, npz, fits, npy, idx, egb, mat, ascii_ply, binary_ply};
  if (std::ranges::count(self_describing, detect_format(bytes.view)) > 0) return;
  if (library_format_of(bytes.view, options)) return;
  refuse_foreign_format(bytes);
  if (options.encoding.empty() && bytes.view.substr(0, 1 << 16).find('\0') != std::string_view::npos) {
    fail_for_unknown_format(bytes.source);
  }
}

// A file's bytes, and the VARIABLE of its path "FILE:VARIABLE".
struct OpenedFile {
  OpenedFile(const std::filesystem::path& path, const TextOptions& options)
      : file(file_of(path)),
        variable(path.native().substr(std::min(file.native().size() + 1, path.native().size()))),
        stored(load_bytes(file, [&](const Bytes& start) { check_stream_start(start, options); })) {}

  std::unique_ptr<TableStorage> parse(const TextOptions& options, bool is_labels, const Cluster& cluster = {}) const {
    return while_unchanged([&] { stored.require_unchanged(); },
                           [&] { return parse_table(stored, file, {variable, is_labels, cluster}, options); });
  }

  std::filesystem::path file;
  std::string variable;
  Bytes stored;
};

// Selects `data`'s rows from a storage that has a row for each row of `data`'s file.
Table for_rows_of(const Table& data, std::unique_ptr<TableStorage> storage) {
  // MATLAB's users often save labels as a row.
  const bool is_row = storage->rows == 1 && storage->cols == data.file_rows() && !storage->is_text && !storage->is_list;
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

// The order of a folder's files is easy to get wrong, so their labels are found by name.
Table labels_by_file(const std::filesystem::path& path, const Table& files, const TextOptions& options) {
  const Table table(OpenedFile(path, options).parse(options, /*is_labels=*/true));
  if (table.cols() < 2)
    fail<DataError>("{}: for a folder of images, one column must have each file's name", table.source());
  // A name without its extension could be a value too, so only the first column may hold such.
  Index named = 0;
  for (Index row = 0; row < table.rows() && files.rows() > 0; ++row) {
    for (Index col = 1; col < table.cols(); ++col) named = table.text(row, col) == files.text(0, 0) ? col : named;
  }
  std::unordered_map<std::string, Index> row_of;
  for (Index row = 0; row < table.rows(); ++row) {
    if (!row_of.emplace(table.text(row, named), row).second)
      fail<DataError>("{}: {} is named twice", table.locate(row, named), in_quotes(table.text(row, named)));
  }
  std::vector<Index> rows, cols(table.cols());
  for (Index image = 0; image < files.rows(); ++image) {
    const std::string name = files.text(image, 0);
    auto found = row_of.find(name);
    if (found == row_of.end()) found = row_of.find(std::filesystem::path(name).replace_extension().string());
    if (found == row_of.end()) fail<DataError>("{} has no row for the image {}", table.source(), in_quotes(name));
    rows.push_back(found->second);
  }
  std::iota(cols.begin(), cols.end(), 0);
  cols.erase(cols.begin() + named);
  return table.select_rows(std::move(rows)).select_columns(cols).with_missing_values(options.missing_values);
}

}  // namespace

std::filesystem::path file_of(const std::filesystem::path& path) {
  std::error_code absent;
  const std::filesystem::path before = path.native().substr(0, path.native().rfind(':'));
  return !std::filesystem::exists(path, absent) && std::filesystem::is_regular_file(before, absent) ? before : path;
}

std::optional<Table> Table::bundled_labels() const {
  if (!storage_->read_labels) return std::nullopt;
  return for_rows_of(*this, storage_->read_labels());
}

std::optional<Table> Table::bundled_weights() const {
  if (!storage_->read_weights) return std::nullopt;
  return for_rows_of(*this, storage_->read_weights());
}

std::optional<Table> files_of_rows(const Table& table) {
  const TableStorage& storage = storage_of(table);
  if (!storage.read_files) return std::nullopt;
  return for_rows_of(table, storage.read_files());
}

Table read_table(const std::filesystem::path& path, const TextOptions& options) {
  return read_shared_table(path, options, {});
}

Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster) {
  const ProfilePhase phase("read_table");
  std::error_code absent;
  std::unique_ptr<TableStorage> storage = std::filesystem::is_directory(path, absent)
                                              ? read_image_folder(path)
                                              : OpenedFile(path, options).parse(options, false, cluster);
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
  return Table(std::move(storage)).with_missing_values(options.missing_values);
}

void require_same_columns(const Table& own, const Cluster& cluster) {
  if (cluster.size() == 1) return;
  const std::vector<std::string> own_names = own.names();
  const auto [source, cols, names] = broadcast(cluster, std::tuple(own.source(), own.cols(), own_names));
  const std::vector<std::string> own_units = column_units(own);
  if (const std::vector<std::string> units = broadcast(cluster, own_units); cols == own.cols() && units != own_units) {
    const auto [here, there] = std::ranges::mismatch(own_units, units);
    fail<DataError>("{} has a column in the unit {}, but {} on rank 0 has it in {}", own.source(), in_quotes(*here),
                    source, in_quotes(*there));
  }
  if (cols != own.cols()) {
    fail<ShapeError>("{} has {}, but {} on rank 0 has {}", own.source(), counted(own.cols(), "column"), source, cols);
  }
  if (names.size() != own_names.size()) {
    fail<DataError>("of {} and {} on rank 0, only one has names for its columns", own.source(), source);
  }
  if (const auto [first, ours] = std::ranges::mismatch(names, own_names); first != names.end()) {
    fail<DataError>("{} has the column {} where {} on rank 0 has {}", own.source(), in_quotes(*ours), source,
                    in_quotes(*first));
  }
}

Table read_labels(const std::filesystem::path& path, const Table& data, const TextOptions& options) {
  if (const std::optional<Table> files = files_of_rows(data)) return labels_by_file(path, *files, options);
  const OpenedFile source(path, options);
  const std::string_view start = source.stored.view.substr(0, 4096);
  const bool has_bare_commas =
      start.find(',') != std::string_view::npos && start.find_first_of(".\"") == std::string_view::npos;
  const auto parse = [&](std::optional<bool> header) {
    return source.parse({.encoding = options.encoding,
                         .decimal = has_bare_commas ? options.decimal : std::nullopt,
                         .header = header,
                         .date_order = options.date_order,
                         .keeps_empty_rows = options.keeps_empty_rows},
                        /*is_labels=*/true);
  };
  std::unique_ptr<TableStorage> storage;
  try {
    storage = parse(std::nullopt);
  } catch (const DoubtfulHeader&) {
    storage = parse(false);
    if (storage->rows == data.file_rows() + 1) storage = parse(true);
  }
  // Among words, only the count can tell whether the first is a heading.
  if (storage->is_text && storage->rows == data.file_rows() + (storage->names.empty() ? 1 : -1)) {
    const bool has_heading = storage->names.empty();
    if (!has_heading || !is_value(loose_cell(storage->read_text(0, 0)).kind)) storage = parse(has_heading);
  }
  // A line of words above several columns of numbers is a heading, even if a row is then lacking.
  const auto first_kind = [&](Index row) { return loose_cell(storage->read_text(row, 0)).kind; };
  if (storage->is_text && storage->names.empty() && storage->cols > 1 && storage->rows > 1 &&
      first_kind(0) == CellKind::text && is_value(first_kind(1))) {
    storage = parse(true);
  }
  return for_rows_of(data, std::move(storage)).with_missing_values(options.missing_values);
}

}  // namespace tandem
