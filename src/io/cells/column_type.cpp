#include "tandem/io/column_type.h"

#include "core/names.h"

namespace tandem {

std::string_view to_string(ColumnType type) {
  return Names<ColumnType, 6>{"type", {"real", "integer", "boolean", "time", "category", "text"}}[type];
}

}  // namespace tandem
