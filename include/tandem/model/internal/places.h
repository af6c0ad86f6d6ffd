#pragma once

#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"

// Latitude and longitude, for the metric haversine: which column is which, and the unit of a stored index.

namespace tandem {

// What the names of two columns say, such as ra and dec, if they say anything.
std::optional<bool> is_longitude_first(const std::vector<std::string>& names);

enum class Angles { radians, degrees };

// These take queries and give distances in `angles`. A file from before version 4 keeps its own unit, with a warning.
SavedIndex load_index(const std::filesystem::path& path, Angles angles);
Model load_model(const std::filesystem::path& path, Angles angles);

// For saving: a program that asks for no unit then gets the library's default.
SavedIndex in_radians(SavedIndex saved);
Model in_radians(const Model& model);

}  // namespace tandem
