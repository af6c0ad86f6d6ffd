#pragma once

#include <cstdint>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace tandem {

// A row that is held out while its copy is trained on makes memorising look like learning, so copies must share a fold.
// Returns for each row the first row that is identical to it. `inputs` may be on any device.
//
// It returns nothing if there are no copies, fewer than `fewest_distinct` different rows, or no more copies than chance
// gives. In a table of a few yes-or-no columns, say, new rows will repeat the old ones too.
std::vector<std::int32_t> first_of_repeats(const Matrix& inputs, const Matrix& targets, Index fewest_distinct);

// Equal rows have equal hashes.
std::vector<std::uint64_t> hashes_of_rows(const Matrix& values);
// Whether a new row may well equal one of that many `rows`, of which `sample` has some.
bool repeats_by_chance(const Matrix& sample, Index rows);
// Those of the `others` that are no copy of any of the `inputs`, or all of them if chance alone would make such copies.
std::vector<Index> rows_absent_from(const Matrix& inputs, const Matrix& others);

// As first_of_repeats(), for rows whose scaled inputs are equal or all but, whatever their targets: replicates of a noisy
// run, a row that was saved with two precisions, or a stencil of finite differences.
std::vector<std::int32_t> first_of_replicates(const Matrix& inputs, Index fewest_distinct);
// The first of each such group, or nothing if that function gives nothing.
std::vector<Index> rows_without_replicates(const Matrix& inputs);

// Adds to `first_copies`, from first_of_repeats() or first_of_replicates(), the rows that were entered again with the
// same targets and another value of one feature, such as a later date. `first_columns` has the first column of each
// feature in `inputs`, and then the count of all columns.
std::vector<std::int32_t> first_of_reentries(const Matrix& inputs, const std::vector<Index>& first_columns,
                                             const Matrix& targets, const std::vector<std::int32_t>& first_copies,
                                             Index fewest_distinct);

}  // namespace tandem
