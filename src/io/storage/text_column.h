#pragma once

#include "io/storage/storage.h"

namespace tandem {

// One column, in which each text is a value, even NA.
std::unique_ptr<TableStorage> store_texts(std::vector<std::string> cells, const std::string& name = {});

}  // namespace tandem
