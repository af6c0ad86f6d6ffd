#pragma once

#include "tandem/model/examples.h"

namespace tandem {

// The task for targets that are kept apart from their table. If the user gave them as labels, they are classes. A file's
// own, such as y in a .mat, are classes unless they have fractions or several columns. Throws DataError if the supposed
// classes are numbers that seldom repeat.
Task guess_task(const Table& targets, bool are_called_labels, const Cluster& cluster);

}  // namespace tandem
