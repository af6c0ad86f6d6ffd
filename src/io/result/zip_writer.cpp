#include <zip.h>

#include <exception>

#include "core/fail.h"
#include "io/result.h"

namespace tandem {
namespace {

// Lets libzip write to an OutputFile. Given a path, it would make a temporary file that a killed process leaves behind.
struct ZipOutput {
  zip_int64_t execute(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error, data, length);
      case ZIP_SOURCE_TELL_WRITE: return position;
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const char*>(data), length});
        position += static_cast<zip_int64_t>(length);
        size = std::max(size, position);
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE:
        position = zip_source_seek_compute_offset(position, size, data, length, &error);
        file.seek(position);
        return 0;
      default: return 0;
    }
  }

  static zip_int64_t callback(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& output = *static_cast<ZipOutput*>(self);
    try {
      return output.execute(data, length, command);
    } catch (...) {
      output.failure = std::current_exception();
      zip_error_set(&output.error, ZIP_ER_WRITE, 0);
      return -1;
    }
  }

  OutputFile& file;
  zip_int64_t position = 0, size = 0;
  zip_error_t error = {};
  std::exception_ptr failure = nullptr;
};

}  // namespace

void write_zip(OutputFile& file, const std::vector<ZipMember>& members) {
  ZipOutput output{file};
  zip_source_t* const sink = zip_source_function_create(ZipOutput::callback, &output, nullptr);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(sink, ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(sink);
    throw std::bad_alloc();
  }
  const auto fail_to_write = [&] {
    if (output.failure) std::rethrow_exception(output.failure);
    fail<FileError>("cannot write {}: {}", file.name(), zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : members) {
    zip_source_t* const source = zip_source_file(archive.get(), content.c_str(), 0, -1);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(source);
      fail_to_write();
    }
    constexpr zip_uint16_t first_of_january_1980 = 1 << 5 | 1;
    zip_file_set_dostime(archive.get(), index, 0, first_of_january_1980, 0);
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) fail_to_write();
  [[maybe_unused]] const zip_t* const freed_by_closing = archive.release();
}

}  // namespace tandem
