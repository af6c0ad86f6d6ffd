#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tandem/matrix/matrix.h"

// NERV's files, with the digits that read back exactly. read_table() reads both kinds.

namespace TANDEM_PUBLIC tandem {

void write_nerv_matrix(const std::filesystem::path& path, const Matrix& matrix);
// A chunk for each matrix, under its id.
void write_nerv_chunks(const std::filesystem::path& path, const std::vector<std::pair<std::string, Matrix>>& matrices);

}  // namespace TANDEM_PUBLIC tandem
