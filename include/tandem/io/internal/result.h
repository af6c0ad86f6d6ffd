#pragma once

#include "tandem/io/result.h"

namespace tandem {

// Throws unless `path` can be written and is none of the `inputs`. Call it before long work.
void check_output(const std::filesystem::path& path, const std::vector<std::filesystem::path>& inputs = {});

}  // namespace tandem
