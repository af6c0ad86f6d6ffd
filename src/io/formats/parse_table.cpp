// Hands a file to the reader of its format, and chooses among its arrays if it has several.

#include "core/fail.h"
#include "core/mapped_file.h"
#include "io/bytes/text.h"
#include "io/formats.h"
#include "io/formats/file_format.h"
#include "io/formats/library_signatures.h"

namespace tandem {
namespace {

// The arrays that may be the default table. A scalar beside a real array is a setting, not data.
std::vector<std::string> candidates_in(const NamedArrays& arrays) {
  std::vector<std::string> names = arrays.names;
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(arrays.scalars, name) > 0; });
  return names.empty() ? arrays.names : names;
}

// The "data." of a struct's field data.X, and nothing of any other name.
std::string struct_of(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

// The first of the usual names that a variable has, or else a field of just one struct.
std::optional<std::string> first_of(const std::vector<std::string>& names, std::initializer_list<const char*> usual,
                                    const std::optional<std::string>& within = {}) {
  for (const char* last : usual) {
    if (std::ranges::count(names, within.value_or("") + last) > 0) return within.value_or("") + last;
  }
  for (const char* last : usual) {
    const auto is_field = [&](const std::string& name) { return name == struct_of(name) + last; };
    if (!within && std::ranges::count_if(names, is_field) == 1) return *std::ranges::find_if(names, is_field);
  }
  return std::nullopt;
}

std::optional<std::string> labels_in(const NamedArrays& arrays, const std::optional<std::string>& within = {}) {
  return first_of(arrays.names, {"y", "Y", "targets", "labels"}, within);
}

[[noreturn]] void fail_for_object(const NamedArrays& arrays, const std::string& name) {
  const std::string& kind = arrays.objects.at(name);
  fail<DataError>(
      "{} holds {}, {}, which Tandem does not read; save it with writetable, or as an array of "
      "numbers{}",
      arrays.source, in_quotes(name),
      kind.empty() ? "a MATLAB object or a variable of an unknown class"
                   : "a MATLAB object of the class " + in_quotes(kind),
      arrays.names.empty()
          ? ""
          : fmt::format("; or choose among {}, as in {}:NAME", list_in_quotes(arrays.names), arrays.source));
}

std::string default_name(const NamedArrays& arrays, bool is_labels) {
  const std::vector<std::string> names = candidates_in(arrays);
  const std::optional<std::string> name = is_labels ? labels_in(arrays) : first_of(names, {"Z", "X", "x", "inputs"});
  if (name) return *name;
  if (!arrays.objects.empty()) fail_for_object(arrays, arrays.objects.begin()->first);
  if (names.empty()) fail<DataError>("{} holds no array of numbers", arrays.source);
  if (names.size() > 1)
    fail<DataError>("{0} holds {1}; choose one, as in {0}:NAME", arrays.source, list_in_quotes(names));
  return names[0];
}

// Reads the array that was asked for, and lets it read the file's labels and weights later.
std::unique_ptr<TableStorage> choose_array(const NamedArrays& arrays, const ReadRequest& request) {
  const std::string name = request.variable.empty() ? default_name(arrays, request.is_labels) : request.variable;
  if (arrays.objects.contains(name)) fail_for_object(arrays, name);
  if (!arrays.has(name)) {
    fail<DataError>("{} has no array of numbers called {}; it has {}", arrays.source, in_quotes(name),
                    arrays.names.empty() ? "none" : list_in_quotes(arrays.names));
  }
  std::unique_ptr<TableStorage> storage = arrays.read(name);
  if (const std::optional<std::string> labels = labels_in(arrays, struct_of(name)); labels && labels != name) {
    storage->read_labels = [read = arrays.read, labels] { return read(*labels); };
  }
  if (name == "inputs" && arrays.has("significance")) {
    storage->read_weights = [read = arrays.read] { return read("significance"); };
  }
  if (request.variable.empty()) storage->variables = arrays.names;
  return storage;
}

void require_no_variable(const Bytes& bytes, const ReadRequest& request) {
  if (request.variable.empty()) return;
  fail<DataError>("cannot choose {}: {} holds one array", in_quotes(request.variable), bytes.source);
}

std::unique_ptr<TableStorage> parse_text(const Bytes& bytes, const ReadRequest& request, const TextOptions& options) {
  // The signature of a text format shows only after its encoding and byte-order mark have been dealt with.
  const FileFormat format = detect_format(bytes.view);
  if (format == FileFormat::ascii_ply || format == FileFormat::binary_ply) {
    require_no_variable(bytes, request);
    return read_ply(bytes);
  }
  if (format == FileFormat::arff) {
    require_no_variable(bytes, request);
    return read_arff(bytes);
  }
  if (request.variable == "matrix") return read_nerv_matrix(bytes);
  const bool is_delimited =
      options.delimiter || options.decimal || options.header.has_value() || options.skip_lines != 0;
  if (!is_delimited && format == FileFormat::libsvm) return choose_array(open_libsvm(bytes), request);
  require_no_variable(bytes, request);

  const NervLikelihood nerv = is_delimited ? NervLikelihood::no : nerv_matrix_likelihood(bytes);
  std::unique_ptr<TableStorage> storage =
      nerv >= NervLikelihood::likely ? read_nerv_matrix(bytes) : read_csv(bytes, options, request.cluster);
  if (nerv == NervLikelihood::likely) {
    storage->notes.emplace_back("the first line is taken for the size of a matrix; if it is data, pass --header no");
  } else if (nerv == NervLikelihood::perhaps) {
    storage->notes.emplace_back(
        "the first line is taken for data; if it is the size of a matrix, add :matrix to the name");
  }
  return storage;
}

std::unique_ptr<TableStorage> parse_by_library(const Bytes& bytes, const LibraryFormat& format, ReadRequest request,
                                               const TextOptions& options) {
  if (format.key != "hdf5") return read_by_library(bytes, format, request.variable, options);
  const auto [arrays, whole] = open_by_library(bytes, format);
  if (request.variable.size() > 1 && request.variable.starts_with('/')) request.variable.erase(0, 1);
  if (whole && request.variable.empty() && !request.is_labels) request.variable = *whole;
  std::unique_ptr<TableStorage> storage = choose_array(arrays, request);
  if (request.variable == "/") storage->read_labels = nullptr;  // The y of x, y and z is a column, and not the labels.
  return storage;
}

std::unique_ptr<TableStorage> parse_unpacked(const Bytes& bytes, FileFormat format, const ReadRequest& request,
                                             const TextOptions& options) {
  if (const auto other = library_format_of(bytes.view, options))
    return parse_by_library(bytes, *other, request, options);
  switch (format) {
    case FileFormat::npz: return choose_array(open_npz(bytes), request);
    case FileFormat::nerv_chunks: return choose_array(open_nerv_chunks(bytes), request);
    case FileFormat::fits: return read_fits(bytes, request.variable);
    case FileFormat::npy: require_no_variable(bytes, request); return read_npy(bytes);
    case FileFormat::idx: require_no_variable(bytes, request); return read_idx(bytes);
    case FileFormat::egb:
      if (request.variable != "2010") return choose_array(open_egb(bytes, /*is_of_2010=*/false), request);
      return choose_array(open_egb(bytes, /*is_of_2010=*/true), {.is_labels = request.is_labels});
    default: refuse_foreign_format(bytes);
  }
  // A command's encoding is for all of its files, and would garble binary values.
  const bool converts = !options.encoding.empty() && format != FileFormat::binary_ply;
  return parse_text(without_byte_order_mark(converts ? to_utf8(bytes, options.encoding) : bytes), request, options);
}

}  // namespace

std::unique_ptr<TableStorage> parse_table(const Bytes& stored, const std::filesystem::path& file,
                                          const ReadRequest& request, const TextOptions& options) {
  const bool is_packed = detect_format(stored.view) == FileFormat::gzip;
  const Bytes bytes = is_packed ? gunzip(stored) : stored;
  const FileFormat format = detect_format(bytes.view);
  if (format == FileFormat::mat) {
    std::error_code absent;
    if (is_packed || file == "-" || !std::filesystem::is_regular_file(file, absent)) {
      fail<DataError>("{} is a MATLAB file, which can be read only from a plain file on disk", bytes.source);
    }
    return choose_array(open_mat(bytes, file), request);
  }
  std::unique_ptr<TableStorage> storage = parse_unpacked(bytes, format, request, options);
  if (storage->read_labels) {  // The labels are read later, when the file may have changed.
    storage->read_labels = [read = storage->read_labels, bytes] {
      return while_unchanged([&] { bytes.require_unchanged(); }, read);
    };
  }
  if (is_packed) storage->format += ", packed with gzip";
  return storage;
}

}  // namespace tandem
