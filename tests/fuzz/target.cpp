// The entry point for libFuzzer, which scripts/fuzz.sh builds.

#include <sys/mman.h>
#include <zlib.h>

#include <cstring>
#include <fstream>

#include "io/formats/file_format.h"
#include "io/formats/safetensors.h"
#include "parsers.h"
#include "tandem/core/warning.h"

namespace {

// TANDEM_FUZZ_LIKE names a sample, and keeps the search to its format.
bool is_wanted(tandem::FileFormat format) {
  static const std::optional<tandem::FileFormat> only = []() -> std::optional<tandem::FileFormat> {
    tandem::set_warning_handler([](const tandem::Warning&) {});
    const char* const sample = std::getenv("TANDEM_FUZZ_LIKE");
    return sample != nullptr ? std::optional(tandem::detect_format(tandem::load_bytes(sample).view)) : std::nullopt;
  }();
  // matio is not ours to check, so MATLAB's files are tried only on request.
  return only ? format == only : format != tandem::FileFormat::mat;
}

std::filesystem::path as_file(std::string_view bytes) {
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::string bytes(data, size);
  if (!is_wanted(tandem::detect_format(bytes))) return -1;
  // With a correct checksum, damage reaches the checks behind it.
  if (tandem::detect_format(bytes) == tandem::FileFormat::safetensors) {
    const auto sum = static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data), size - 4));
    std::memcpy(&bytes[size - 4], &sum, 4);
  }
  const bool needs_file = tandem::detect_format(bytes) == tandem::FileFormat::mat;
  tandem::try_every_parser(bytes, needs_file ? as_file(bytes) : "");
  return 0;
}
