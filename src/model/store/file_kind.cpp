#include "tandem/model/internal/file_kind.h"

#include "core/mapped_file.h"
#include "io/formats/file_format.h"
#include "io/formats/safetensors.h"

namespace tandem {

FileKind file_kind(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return FileKind::other;
  const MappedFile file(path);
  if (has_metadata(file.bytes(), "kind", "index")) return FileKind::index;
  if (has_metadata(file.bytes(), "kind", "checkpoint")) return FileKind::checkpoint;
  if (detect_format(file.bytes()) == FileFormat::encog_network) return FileKind::encog_network;
  return detect_format(file.bytes()) == FileFormat::safetensors ? FileKind::model : FileKind::other;
}

}  // namespace tandem
