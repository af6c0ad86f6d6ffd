#include "model/train/surrogate/components.h"

#include "core/random.h"
#include "optim/numerics.h"

namespace tandem {
namespace {

// Gram and Schmidt's method, twice over, since the rows are nearly parallel. Rows that add nothing are dropped.
Matrix orthonormal(const Matrix& rows) {
  const double least = 1e-13 * norm_of(rows);
  Index kept = 0;
  for (Index i = 0; i < rows.rows(); ++i) {
    const Matrix row = rows.row(i);
    for (Index pass = 0; pass < 2 * kept; ++pass)
      add(row, rows.row(pass % kept), row, 1, -dot(row, rows.row(pass % kept)));
    if (const double length = norm_of(row); length > least) add(row, row, rows.row(kept++), 1 / length, 0);
  }
  return rows.slice(0, kept);
}

}  // namespace

// Subspace iteration. A few rounds sort the directions well enough, as neighbouring ones are fitted together.
Matrix principal_directions(const Matrix& rows, Index most) {
  Random random(0);
  Matrix mixes = rows.create(std::min({most, rows.rows(), rows.cols()}), rows.rows());
  mixes.generate([&](Index, Index) { return random.normal(); });
  Matrix directions = orthonormal(mixes * rows);
  for (int round = 0; round < 3 && !directions.empty(); ++round)
    directions = orthonormal(orthonormal(directions * transpose(rows)) * rows);
  return directions;
}

}  // namespace tandem
