// Lends the library the readers of tandem._formats, which is imported only when a file needs one.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "tables.h"
#include "tandem/io/internal/format_libraries.h"

namespace tandem::python {
namespace {

nb::object from_formats(const char* name) { return nb::module_::import_("tandem._formats").attr(name); }

// Runs `work` with the GIL. What a library raises becomes an error that starts with `failure`.
template <class Failure, class Work>
auto in_python(const std::string& failure, const Work& work) {
  const nb::gil_scoped_acquire gil;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt) || error.matches(PyExc_SystemExit)) throw;
    if (error.matches(PyExc_MemoryError)) throw MemoryError(failure + ": there is not enough memory");
    const nb::object reason = from_formats("reason_of")(error.value());
    throw Failure(failure + ": " + nb::cast<std::string>(reason));
  }
}

template <class Work>
auto reading(const LibraryFile& file, const Work& work) {
  return in_python<DataError>("cannot read " + file.source + " as " + std::string(file.format.description), [&] {
    const nb::capsule owner(new LibraryFile(file), [](void* held) noexcept { delete static_cast<LibraryFile*>(held); });
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(file.content.data());
    return work(nb::cast(nb::ndarray<nb::numpy, const std::uint8_t>(bytes, {file.content.size()}, owner)));
  });
}

std::string bytes_of(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

LibraryArray as_library_array(nb::handle array) {
  return {share(nb::cast<HostArray>(array)), nb::cast<char>(array.attr("dtype").attr("kind")),
          nb::cast<Index>(array.attr("itemsize")), nb::cast<std::vector<Index>>(array.attr("shape"))};
}

LibraryTable as_library_table(nb::handle read) {
  if (nb::isinstance<nb::bytes>(read)) return LibrarySheet{bytes_of(read)};
  if (nb::hasattr(read, "parts")) {
    return LibraryColumns{arrow_parts(read.attr("parts")), nb::cast<std::vector<std::string>>(read.attr("features")),
                          nb::cast<std::vector<std::string>>(read.attr("index")),
                          nb::cast<std::vector<std::string>>(read.attr("notes")),
                          nb::cast<UnitsByName>(read.attr("units"))};
  }
  return as_library_array(read);
}

class PythonParquetEncoder final : public ParquetEncoder {
 public:
  explicit PythonParquetEncoder(const std::string& name) : failure_("cannot write " + name) {
    in_python<FileError>(failure_, [&] { encoder_ = from_formats("ParquetEncoder")(); });
  }
  PythonParquetEncoder(const PythonParquetEncoder&) = delete;
  PythonParquetEncoder& operator=(const PythonParquetEncoder&) = delete;
  ~PythonParquetEncoder() override {
    const nb::gil_scoped_acquire gil;
    encoder_.reset();
  }

  std::string add(ArrowHandle<ArrowArrayStream> rows) override {
    return in_python<FileError>(failure_, [&] { return bytes_of(encoder_.attr("add")(as_capsule(std::move(rows)))); });
  }
  std::string finish() override {
    return in_python<FileError>(failure_, [&] { return bytes_of(encoder_.attr("finish")()); });
  }

 private:
  std::string failure_;
  nb::object encoder_;
};

class PythonLibraries final : public FormatLibraries {
 public:
  bool has(const LibraryFormat& format) const override {
    return in_python<FileError>("cannot load the library for " + std::string(format.description),
                                [&] { return nb::cast<bool>(from_formats("has_library")(format.key)); });
  }

  LibraryArrayNames list_arrays(const LibraryFile& file) const override {
    return reading(file, [&](const nb::object& content) {
      using Names = std::pair<std::vector<std::string>, std::optional<std::string>>;
      auto [names, whole] = nb::cast<Names>(from_formats("list_arrays")(content));
      return LibraryArrayNames{std::move(names), std::move(whole)};
    });
  }

  LibraryTable read(const LibraryFile& file, const std::string& variable, char decimal) const override {
    return reading(file, [&](const nb::object& content) {
      return as_library_table(from_formats("read")(file.format.key, content, as_bytes(variable), decimal));
    });
  }

  LibraryImages read_images(const std::filesystem::path& folder, Index least_channels) const override {
    return in_python<DataError>("cannot read " + folder.string() + " as a folder of images", [&] {
      const nb::object read = from_formats("read_image_folder")(folder, least_channels);
      using Texts = std::vector<std::string>;
      return LibraryImages{as_library_array(read[0]), nb::cast<Texts>(read[1]), nb::cast<Texts>(read[2])};
    });
  }

  std::unique_ptr<ParquetEncoder> parquet_encoder(const std::string& name) const override {
    return std::make_unique<PythonParquetEncoder>(name);
  }
};

}  // namespace

void lend_format_libraries() {
  static const PythonLibraries libraries;
  set_format_libraries(&libraries);
}

}  // namespace tandem::python
