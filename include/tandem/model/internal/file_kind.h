#pragma once

#include <filesystem>

namespace tandem {

enum class FileKind { model, encog_network, index, checkpoint, other };

// What a file holds, judged by its first bytes. A table, a pipe and a missing file are all `other`.
FileKind file_kind(const std::filesystem::path& path);

}  // namespace tandem
