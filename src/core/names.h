#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/fail.h"

namespace tandem {

// The names of an enumeration's values, in the order of their declaration. Errors call the enumeration `subject`.
template <class Enum, std::size_t count>
struct Names {
  std::string_view subject;
  std::array<std::string_view, count> words;

  std::string_view operator[](Enum value) const { return words.at(static_cast<std::size_t>(value)); }

  Enum parse(std::string_view word) const {
    std::string choices;
    for (std::size_t i = 0; i < count; ++i) {
      if (words[i] == word) return static_cast<Enum>(i);
      choices += fmt::format("{}{}", i == 0 ? "" : i + 1 == count ? " or " : ", ", words[i]);
    }
    fail<OptionError>("unknown {} '{}'; choose {}", subject, word, choices);
  }
};

}  // namespace tandem
