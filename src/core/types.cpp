#include "tandem/core/types.h"

#include "core/names.h"

namespace tandem {

constexpr Names<Dtype, 4> dtype_names{"dtype", {"float32", "float64", "int32", "int64"}};

std::string_view to_string(Dtype dtype) { return dtype_names[dtype]; }
Dtype parse_dtype(std::string_view name) { return dtype_names.parse(name); }

}  // namespace tandem
