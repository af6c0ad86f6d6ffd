#pragma once

#include "model/preprocess/inputs.h"
#include "tandem/model/preprocessor.h"

// A fitted preprocessor at work on new tables.

namespace tandem {

// Whether a matrix of the features needs nothing but its scaling.
bool needs_only_scaling(const Preprocessor& preprocessor);

// A table of just the features, in order, read as the fitted table was: with its missing values and its unit of time.
// Throws DataError if a column holds another kind of quantity than it did.
Table as_fitted(const Table& features, const Preprocessor& preprocessor);

// The examples with just the columns that the preprocessor describes, in its order, and as_fitted().
Examples match_examples(const Examples& examples, const Preprocessor& preprocessor, const Cluster& cluster = {});

// How the preprocessor treats gaps in new rows. Without fills of its own, it has the values that are scaled to 0.
GapPolicy gaps_of(const Preprocessor& preprocessor);

// The scaled columns of CategoryForm::code as the inputs that they stand for.
CodedInputs coded_inputs(Matrix scaled_columns, const Preprocessor& preprocessor);

}  // namespace tandem
