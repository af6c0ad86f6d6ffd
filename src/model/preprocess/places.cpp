#include "tandem/model/internal/places.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string_view>

namespace tandem {
namespace {

enum class Coordinate : std::uint8_t { unknown, latitude, longitude };

// Splits a column's name into lower-case words: "decimalLatitude" gives decimal and latitude, and "RAJ2000" gives raj.
std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words;
  unsigned char last = 0;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) {
      if (std::isalpha(last) == 0 || (std::islower(last) != 0 && std::isupper(c) != 0)) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(c));
    }
    last = c;
  }
  return words;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = words_in_name(name);
  return std::ranges::find_first_of(words, wanted) != words.end();
}

// The Earth's words come first, since the "dec" of dec_lon means decimal.
Coordinate coordinate_named(std::string_view name) {
  if (has_word(name, {"lat", "lats", "latitude", "latitudes", "glat", "elat"})) return Coordinate::latitude;
  if (has_word(name, {"lon", "lons", "long", "lng", "longitude", "longitudes", "glon", "elon"})) {
    return Coordinate::longitude;
  }
  if (has_word(name, {"ra", "raj", "rab", "radeg", "ramean", "ascension"})) return Coordinate::longitude;
  if (has_word(name, {"dec", "decl", "decj", "dej", "dedeg", "decdeg", "decmean", "declination"})) {
    return Coordinate::latitude;
  }
  return Coordinate::unknown;
}

// Whether the names differ only in a word for longitude and the matching one for latitude, as RACEN and DECCEN do.
bool are_longitude_and_latitude(std::string first, std::string second) {
  for (std::string* name : {&first, &second}) {
    std::ranges::transform(*name, name->begin(), [](unsigned char c) { return std::tolower(c); });
  }
  using Pair = std::pair<std::string_view, std::string_view>;
  for (const auto& [longitude, latitude] : {Pair{"longitude", "latitude"},
                                            {"long", "lat"},
                                            {"lon", "lat"},
                                            {"ra", "dec"},
                                            {"ra", "de"},
                                            {"alpha", "delta"},
                                            {"lii", "bii"}}) {
    for (std::size_t at = 0; (at = first.find(longitude, at)) != std::string::npos; ++at) {
      if (std::string(first).replace(at, longitude.size(), latitude) == second) return true;
    }
  }
  return (has_word(first, {"l"}) && has_word(second, {"b"})) ||
         (has_word(first, {"alpha"}) && has_word(second, {"delta"}));
}

}  // namespace

std::optional<bool> is_longitude_first(const std::vector<std::string>& names) {
  if (names.size() != 2) return std::nullopt;
  const Coordinate first = coordinate_named(names[0]);
  const Coordinate second = coordinate_named(names[1]);
  if (first != second) return first == Coordinate::longitude || second == Coordinate::latitude;
  if (are_longitude_and_latitude(names[0], names[1])) return true;
  return are_longitude_and_latitude(names[1], names[0]) ? std::optional(false) : std::nullopt;
}

}  // namespace tandem
