#pragma once

#include <string>
#include <vector>

#include "core/files.h"

namespace tandem {

struct ZipMember {
  std::string name;
  std::filesystem::path content;
};

// Fills an empty regular file with an archive of the members, unpacked. Equal members make equal archives.
void write_zip(OutputFile& file, const std::vector<ZipMember>& members);

}  // namespace tandem
