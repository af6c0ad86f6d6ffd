#include "model/index/narrowed_rows.h"

#include <cmath>
#include <limits>

#include "core/fail.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

class NarrowedRows final : public RowSource {
 public:
  NarrowedRows(std::unique_ptr<RowSource> rows, Table given) : rows_(std::move(rows)), given_(std::move(given)) {}

  Index rows() const override { return rows_->rows(); }
  Index cols() const override { return rows_->cols(); }
  Dtype dtype() const override { return rows_->dtype(); }

  Matrix read(Index begin, Index end) const override {
    Matrix block = rows_->read(begin, end);
    const std::span<const float> values = block.values<float>();
    const auto is_normal = [](float value) { return std::abs(value) >= std::numeric_limits<float>::min(); };
    const Index width = cols();
    Matrix given;  // Read only if some row needs a second look.
    for (Index row = 0; row < block.rows(); ++row) {
      if (std::ranges::any_of(values.subspan(row * width, width), is_normal)) continue;
      if (given.empty()) given = given_.read(begin, end);
      for (Index col = 0; col < width; ++col) {
        const double value = given.values<double>()[row * width + col];
        if (value == values[row * width + col]) continue;
        fail<DataError>("{}: {} is too small for float32; build the index in float64", given_.locate(begin + row, col),
                        value);
      }
    }
    return block;
  }

 private:
  std::unique_ptr<RowSource> rows_;
  Table given_;
};

}  // namespace

std::unique_ptr<RowSource> scaled_without_underflow(const Table& inputs, const Scaling& scaling, Dtype dtype) {
  std::unique_ptr<RowSource> rows = scaled(inputs, scaling, dtype);
  if (dtype != Dtype::float32 || inputs.dtype() != Dtype::float64 || scaling.scale != Scale::none) return rows;
  return std::make_unique<NarrowedRows>(std::move(rows), inputs);
}

}  // namespace tandem
