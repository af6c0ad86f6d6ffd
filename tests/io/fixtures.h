#pragma once

#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <optional>

#include "support/testing.h"
#include "tandem/io/table.h"

namespace tandem {

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

// A test that makes its files in a folder of its own.
class FileTest : public testing::Test {
 protected:
  std::filesystem::path path(std::string_view name) const { return folder_ / name; }

  std::filesystem::path file(std::string_view name, std::string_view content) const {
    std::filesystem::remove(path(name));  // A table may still have the old one mapped.
    std::ofstream(path(name), std::ios::binary) << content;
    return path(name);
  }

  Table table(std::string_view content, const TextOptions& options = {}) const {
    return read_table(file("data", content), options);
  }

  std::string gzipped(std::string_view content) const {
    gzFile packed = gzopen(path("packed").c_str(), "wb");
    gzwrite(packed, content.data(), static_cast<unsigned>(content.size()));
    gzclose(packed);
    std::string bytes = read_file(path("packed"));
    std::filesystem::remove(path("packed"));
    return bytes;
  }

  std::vector<std::string> files_in_folder() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

 private:
  TemporaryFolder folder_;
};

inline std::vector<double> numbers_of(const RowSource& source) { return read_all(source).to_vector<double>(); }

template <class T>
std::string raw_bytes(const std::vector<T>& values, bool is_big_endian = false) {
  std::string bytes;
  for (const T& value : values) {
    const std::string one(reinterpret_cast<const char*>(&value), sizeof(T));
    bytes += is_big_endian ? std::string(one.rbegin(), one.rend()) : one;
  }
  return bytes;
}

inline std::string npy_file(const std::string& description, const std::string& shape, const std::string& data,
                            bool is_fortran_order = false) {
  std::string header = "{'descr': " + description + ", 'fortran_order': " + (is_fortran_order ? "True" : "False") +
                       ", 'shape': " + shape + ", }";
  while ((header.size() + 11) % 64 != 0) header += ' ';
  header += '\n';
  return std::string("\x93NUMPY\1\0", 8) + raw_bytes<std::uint16_t>({static_cast<std::uint16_t>(header.size())}) +
         header + data;
}

inline std::string idx_file(char type, const std::vector<std::uint32_t>& shape, const std::string& data) {
  return std::string{0, 0, type, static_cast<char>(shape.size())} + raw_bytes(shape, true) + data;
}

struct MatVariable {
  std::string name;
  std::uint32_t rows;
  std::vector<double> values;  // Column by column.
};

// Version 5, uncompressed.
inline std::string mat_file(const std::vector<MatVariable>& variables) {
  const auto element = [](std::uint32_t type, const std::string& data) {
    return raw_bytes<std::uint32_t>({type, static_cast<std::uint32_t>(data.size())}) + data +
           std::string(-data.size() % 8, '\0');
  };
  std::string file = "MATLAB 5.0 MAT-file" + std::string(105, ' ') + std::string("\0\1IM", 4);
  for (const auto& [name, rows, values] : variables) {
    const auto cols = static_cast<std::uint32_t>(values.size() / rows);
    file +=
        element(14, element(6, raw_bytes<std::uint32_t>({6, 0})) + element(5, raw_bytes<std::uint32_t>({rows, cols})) +
                        element(1, name) + element(9, raw_bytes(values)));
  }
  return file;
}

// The folder of public data sets and sample files, which are not part of the repository. Empty if unset.
inline std::filesystem::path public_data() {
  const char* folder = std::getenv("TANDEM_TEST_DATA");
  return folder == nullptr ? "" : folder;
}

}  // namespace tandem
