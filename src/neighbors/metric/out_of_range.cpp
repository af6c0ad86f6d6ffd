#include "neighbors/metric/out_of_range.h"

#include <cmath>

#include "core/fail.h"
#include "matrix/matrix.h"
#include "neighbors/query/backend.h"

namespace tandem {

std::string_view name_of(RowRole role) { return role == RowRole::reference ? "the reference points" : "the queries"; }

std::optional<OutOfRange> find_out_of_range(const Matrix& rows, double least, double greatest, Index first_row,
                                            RowRole role) {
  const std::optional<Index> row = first_row_outside(rows, least, greatest);
  if (!row) return std::nullopt;
  const Matrix values = on_host(rows.row(*row)).reshape(rows.cols(), 1);
  const Index col = first_row_outside(values, least, greatest).value_or(0);
  OutOfRange found{fmt::format("row {}, column {} of {}", first_row + *row, col, name_of(role)), values.at(col, 0)};
  if (std::isfinite(found.value)) return found;
  fail<DataError>("{} is {}; distances need finite numbers", found.position,
                  std::isnan(found.value) ? "NaN" : "infinite");
}

}  // namespace tandem
