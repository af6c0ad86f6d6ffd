// The entry point for libFuzzer, which scripts/fuzz.sh builds.

#include <zlib.h>

#include <cstring>

#include "io/formats/file_format.h"
#include "io/formats/safetensors.h"
#include "parsers.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::string bytes(data, size);
  // With a correct checksum, damage reaches the checks behind it.
  if (tandem::detect_format(bytes) == tandem::FileFormat::safetensors) {
    const auto sum = static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data), size - 4));
    std::memcpy(&bytes[size - 4], &sum, 4);
  }
  tandem::try_every_parser(bytes);
  return 0;
}
