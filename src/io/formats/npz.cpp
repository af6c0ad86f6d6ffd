// NumPy's archives: a zip file with a .npy for each array.

#include <zip.h>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/formats.h"
#include "io/formats/file_format.h"

namespace tandem {
namespace {

class ZipArchive {
 public:
  explicit ZipArchive(const Bytes& bytes) : bytes_(bytes) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* const source = zip_source_buffer_create(bytes.view.data(), bytes.view.size(), 0, &error);
    if (source != nullptr) zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    if (zip_) return;
    zip_source_free(source);
    fail_for(reason);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      if (const char* name = zip_get_name(zip_.get(), i, 0)) names.emplace_back(name);
    }
    return names;
  }

  Bytes read(const std::string& name) const {
    zip_stat_t entry;
    if (zip_stat(zip_.get(), name.c_str(), 0, &entry) != 0) fail_for(zip_strerror(zip_.get()));
    check_unpacked_size(bytes_.source, bytes_.view.size(), entry.size);
    return unpack(bytes_.source, bytes_.view.size(), [&](const auto& take) {
      const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(zip_.get(), name.c_str(), 0), zip_fclose);
      if (!file) fail_for(zip_strerror(zip_.get()));
      std::vector<char> piece(1 << 18);
      while (const zip_int64_t count = zip_fread(file.get(), piece.data(), piece.size())) {
        if (count < 0) fail_for(zip_file_strerror(file.get()));
        take({piece.data(), static_cast<std::size_t>(count)});
      }
    });
  }

 private:
  [[noreturn]] void fail_for(std::string_view reason) const {
    fail<DataError>("{} is a zip archive that is damaged or cut short: {}", bytes_.source, reason);
  }

  const Bytes& bytes_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

}  // namespace

NamedArrays open_npz(const Bytes& bytes) {
  NamedArrays arrays{bytes.source};
  const std::vector<std::string> entries = ZipArchive(bytes).names();
  for (const std::string& entry : entries) {
    if (entry.ends_with(".npy")) arrays.names.push_back(entry.substr(0, entry.size() - 4));
  }
  if (arrays.names.empty() && !entries.empty()) {
    fail<DataError>("{} is a zip archive of {}, not a .npz; unzip it first", bytes.source, list_in_quotes(entries));
  }
  if (arrays.has("format") && arrays.has("shape") && arrays.has("data")) {
    fail<DataError>("{} is one of SciPy's sparse matrices; save it with scipy.io.savemat, or as LIBSVM text",
                    bytes.source);
  }
  arrays.read = [bytes](const std::string& name) {
    Bytes array = ZipArchive(bytes).read(name + ".npy");
    bytes.release(0, bytes.view.size());
    array.source += ":" + name;
    if (detect_format(array.view) != FileFormat::npy) fail<DataError>("{} is damaged: it is no .npy", array.source);
    std::unique_ptr<TableStorage> storage = read_npy(std::move(array));
    storage->format.replace(0, 4, ".npz");
    return storage;
  };
  return arrays;
}

}  // namespace tandem
