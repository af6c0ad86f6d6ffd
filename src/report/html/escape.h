#pragma once

#include <string>
#include <string_view>

namespace tandem {

// Makes any bytes safe as HTML, for an element or a quoted attribute. Text beyond about `most` bytes is cut off.
std::string escaped(std::string_view text, std::size_t most = 400);

}  // namespace tandem
