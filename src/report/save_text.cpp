#include "tandem/report/internal/save_text.h"

#include "tandem/core/internal/output_file.h"

namespace tandem {

void save_text(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace tandem
