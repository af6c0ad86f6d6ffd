#pragma once

#include <optional>
#include <string>
#include <vector>

// Latitude and longitude, for the haversine metric.

namespace tandem {

// The command line works in degrees and Python in radians, on the same files.
enum class Angles { radians, degrees };

// Whether the names of two columns put the longitude first, as ra and dec do. Empty if the names do not tell.
std::optional<bool> is_longitude_first(const std::vector<std::string>& names);

}  // namespace tandem
