#pragma once

#include <string>
#include <string_view>

namespace tandem {

// Any bytes as text for an element or a quoted attribute, cut to about `most` bytes.
std::string escaped(std::string_view text, std::size_t most = 400);

// With four digits or so.
std::string show_number(double value);

}  // namespace tandem
