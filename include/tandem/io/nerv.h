#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tandem/matrix/matrix.h"

// Writers of NERV's text files. Numbers get the digits that read back exactly, and read_table() reads both kinds.

namespace TANDEM_PUBLIC tandem {

void write_nerv_matrix(const std::filesystem::path& path, const Matrix& matrix);
// Writes a chunk for each matrix, under its id. Two equal ids are an OptionError.
void write_nerv_chunks(const std::filesystem::path& path, const std::vector<std::pair<std::string, Matrix>>& matrices);

}  // namespace TANDEM_PUBLIC tandem
