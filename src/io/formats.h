#pragma once

#include <algorithm>

#include "core/shared_library.h"
#include "io/storage/storage.h"
#include "tandem/cluster/cluster.h"
#include "tandem/core/internal/library_folders.h"
#include "tandem/io/internal/format_libraries.h"
#include "tandem/io/text_options.h"

// A reader for each format of table. A reader may assume that detect_format() has recognised its bytes.

namespace tandem {

// Which of a file's arrays to read, and who reads it.
struct ReadRequest {
  std::string variable = {};  // Empty means the default array.
  bool is_labels = false;     // Whether the default is the labels rather than the features.
  Cluster cluster = {};       // The ranks that open this file together.
};

// Reads a table in any format, packed with gzip or not. A MATLAB file is opened again as `file`, as matio needs a path.
std::unique_ptr<TableStorage> parse_table(const Bytes& stored, const std::filesystem::path& file,
                                          const ReadRequest& request, const TextOptions& options);

// Throws DataError, with a way round, if the file is in a well-known format that Tandem does not read as a table.
void refuse_foreign_format(const Bytes& bytes);

std::unique_ptr<TableStorage> read_csv(Bytes bytes, const TextOptions& options, const Cluster& cluster);
// Reads lines of numbers between spaces, from the byte `start` on.
std::unique_ptr<TableStorage> read_spaced_numbers(Bytes bytes, std::size_t start, std::vector<std::string> names);
std::unique_ptr<TableStorage> read_npy(Bytes bytes);
std::unique_ptr<TableStorage> read_idx(Bytes bytes);
std::unique_ptr<TableStorage> read_arff(Bytes bytes);
std::unique_ptr<TableStorage> read_ply(const Bytes& bytes);
// `extension` is a name or a number. Empty means the first binary table.
std::unique_ptr<TableStorage> read_fits(const Bytes& bytes, const std::string& extension);

// A NERV matrix of two columns may as well be a table whose first row happens to be its size.
enum class NervLikelihood { no, perhaps, likely, yes };
NervLikelihood nerv_matrix_likelihood(const Bytes& bytes);
std::unique_ptr<TableStorage> read_nerv_matrix(const Bytes& bytes);

// A file of several arrays, each of which is read on demand.
struct NamedArrays {
  std::string source;
  std::vector<std::string> names;
  std::function<std::unique_ptr<TableStorage>(const std::string& name)> read;
  std::vector<std::string> scalars = {};  // Those of the arrays that have at most one value.
  std::map<std::string, std::string> objects =
      {};  // Variables that cannot be read, each with its class if that is known.

  bool has(std::string_view name) const { return std::ranges::count(names, name) > 0; }
};

NamedArrays open_npz(const Bytes& bytes);
NamedArrays open_mat(const Bytes& bytes, const std::filesystem::path& path);
NamedArrays open_libsvm(const Bytes& bytes);
NamedArrays open_egb(const Bytes& bytes, bool is_of_2010);
NamedArrays open_nerv_chunks(const Bytes& bytes);

std::unique_ptr<TableStorage> store_library_array(const LibraryArray& array, const std::string& source);
// Has one of the FormatLibraries read the table `variable`, or the only one.
std::unique_ptr<TableStorage> read_by_library(const Bytes& bytes, const LibraryFormat& format,
                                              const std::string& variable, const TextOptions& options);
// The names of its subfolders are the labels.
std::unique_ptr<TableStorage> read_image_folder(const std::filesystem::path& folder);
// The arrays of an HDF5 file, and the name of the table that holds them all, if there is one.
std::pair<NamedArrays, std::optional<std::string>> open_by_library(const Bytes& bytes, const LibraryFormat& format);

// Opens the library `name`: the copy that the wheel carries, or else the system's in one of `versions`. Without either, it
// throws a FileError that says which `packages` would let `source`, a file in `format`, be read.
inline SharedLibrary open_format_library(std::string_view source, std::string_view format, std::string_view name,
                                         std::initializer_list<int> versions, std::string_view packages) {
  for (const std::filesystem::path& folder : library_folders()) {
    if (auto bundled = SharedLibrary::open(folder / fmt::format("libtandem_{}.so", name))) return *bundled;
  }
  for (const int version : versions) {
    if (auto installed = SharedLibrary::open(fmt::format("lib{}.so.{}", name, version))) return *installed;
  }
  fail<FileError>("{} is a {} file, and reading it needs the library {}; install {}", source, format, name, packages);
}

}  // namespace tandem
