#pragma once

#include "tandem/model/export.h"

namespace tandem {

struct Exported {
  std::vector<std::filesystem::path> files;  // The first is the one that was asked for.
  std::vector<std::string> cautions;
};

// export_model(), which also says what it wrote.
Exported export_files(const Model& model, const std::filesystem::path& path, const ExportOptions& options);

}  // namespace tandem
