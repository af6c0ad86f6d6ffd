#pragma once

#include "tandem/model/internal/places.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"

// The unit of a stored haversine index. The command line works in degrees and Python in radians, on the same files.

namespace tandem {

// A copy for saving, from which a program that asks for no unit gets the library's default.
SavedIndex in_radians(SavedIndex saved);
Model in_radians(const Model& model);

}  // namespace tandem
