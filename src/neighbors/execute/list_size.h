#pragma once

#include "neighbors/execute/radius.h"

namespace tandem {

// Throws MemoryError if a random sample of the queries shows that their lists need more than `room` bytes. The chance
// that it refuses lists that fit is below 1e-6. Collective.
void refuse_lists_beyond(const RadiusRequest& request, std::size_t room, std::string_view store);

}  // namespace tandem
