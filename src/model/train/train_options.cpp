#include "tandem/model/train_options.h"

#include "core/names.h"

namespace tandem {

constexpr Names<Effort, 3> effort_names{"effort", {"quick", "standard", "thorough"}};

std::string_view to_string(Effort effort) { return effort_names[effort]; }
Effort parse_effort(std::string_view name) { return effort_names.parse(name); }

}  // namespace tandem
