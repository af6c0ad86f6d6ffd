#pragma once

#include "io/storage/storage.h"
#include "tandem/cluster/cluster.h"

// The formats that tables are read from. Each is told by its content.

namespace tandem {

// Which of a file's arrays to read.
struct ReadRequest {
  std::string variable = {};  // Empty means the usual one.
  bool is_labels = false;
  Cluster cluster = {};  // Whose ranks all open this file now.
};

// A file of several named arrays.
struct NamedArrays {
  std::string source;
  std::vector<std::string> names;
  std::function<std::unique_ptr<TableStorage>(const std::string& name)> read;
};

// The usual arrays of features come with those of their labels and weights.
std::unique_ptr<TableStorage> choose_array(const NamedArrays& arrays, const ReadRequest& request);

// read_table() for ranks that will each read some of the rows.
Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

// Any format, packed or not. A MATLAB file is read again from `file`.
std::unique_ptr<TableStorage> parse_table(const Bytes& stored, const std::filesystem::path& file,
                                          const ReadRequest& request, const TextOptions& options);

std::unique_ptr<TableStorage> read_csv(Bytes bytes, const TextOptions& options, const Cluster& cluster = {});
// Numbers between spaces, from `start` on.
std::unique_ptr<TableStorage> read_spaced_numbers(Bytes bytes, std::size_t start, std::vector<std::string> names);

bool is_npy(const Bytes& bytes);
std::unique_ptr<TableStorage> read_npy(Bytes bytes);

bool is_zip(const Bytes& bytes);
NamedArrays open_npz(const Bytes& bytes);

bool is_idx(const Bytes& bytes);
std::unique_ptr<TableStorage> read_idx(Bytes bytes);

bool is_mat(const Bytes& bytes);
bool is_mat_of_version_4(const Bytes& bytes);
NamedArrays open_mat(const Bytes& bytes, const std::filesystem::path& path);

bool is_fits(const Bytes& bytes);
// `extension` is a name or a number. Empty means the first binary table.
std::unique_ptr<TableStorage> read_fits(const Bytes& bytes, const std::string& extension);

bool is_ply(const Bytes& bytes);
bool is_binary_ply(const Bytes& bytes);
std::unique_ptr<TableStorage> read_ply(const Bytes& bytes);

bool is_libsvm(const Bytes& bytes);
NamedArrays open_libsvm(const Bytes& bytes);

bool is_egb(const Bytes& bytes);
NamedArrays open_egb(const Bytes& bytes, bool is_of_2010);

// A matrix of two columns may as well be a table whose first row happens to be its size.
enum class NervLikelihood { no, perhaps, likely, yes };
NervLikelihood nerv_matrix_likelihood(const Bytes& bytes);
std::unique_ptr<TableStorage> read_nerv_matrix(const Bytes& bytes);
bool is_nerv_chunks(const Bytes& bytes);
NamedArrays open_nerv_chunks(const Bytes& bytes);

}  // namespace tandem
