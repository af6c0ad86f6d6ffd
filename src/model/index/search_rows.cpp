#include "model/index/search_rows.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "matrix/access.h"
#include "model/index/narrowed_rows.h"

namespace tandem {
namespace {

class UnroundedRows final : public RowSource {
 public:
  UnroundedRows(std::unique_ptr<RowSource> rows, Table features, const Encoding& encoding, const Scaling& scaling)
      : rows_(std::move(rows)),
        features_(std::move(features)),
        // Scaling takes off the offset in float64, before anything is rounded to float32.
        is_narrow_(rows_->dtype() == Dtype::float32 && scaling.scale == Scale::none) {
    const double largest = is_narrow_ ? 0x1p23 : 0x1p52;  // Half of what is exact, which leaves room for rounding.
    const std::vector<Index> inputs = encoding.first_inputs(features_.cols());
    for (Index col = 0; col < features_.cols(); ++col) {
      if (encoding.is_category(col)) continue;
      const double offset = scaling.offsets[inputs[col]];
      const double divisor = scaling.divisors[inputs[col]];
      ranges_.push_back({col, inputs[col], (-largest - offset) / divisor, (largest - offset) / divisor});
    }
  }

  Index rows() const override { return rows_->rows(); }
  Index cols() const override { return rows_->cols(); }
  Dtype dtype() const override { return rows_->dtype(); }

  Matrix read(Index begin, Index end) const override {
    Matrix block = rows_->read(begin, end);
    const Index width = block.cols();
    with_real_type(dtype(), [&]<class T>() {
      const T* const values = host_data<T>(block);
      parallel_blocks(block.rows(), rows_per_task(width), [&](Index first, Index last) {
        std::vector<Index> large;
        for (const SafeRange& range : ranges_) {
          bool is_safe = true;
          for (Index row = first; row < last; ++row) {
            const double value = values[row * width + range.input];
            is_safe &= value > range.low && value < range.high;
          }
          if (!is_safe) large.push_back(range.feature);
        }
        if (!large.empty()) require_unrounded(features_.slice(begin + first, begin + last).select_columns(large));
      });
    });
    return block;
  }

 private:
  // The scaled values that need no second look.
  struct SafeRange {
    Index feature, input;
    double low, high;
  };

  void require_unrounded(const Table& part) const {
    const Matrix values = part.read_or_nan(0, part.rows());
    for (Index col = 0; col < part.cols(); ++col) {
      const std::optional<Index> row = first_rounded(part, values.values<double>(), col);
      if (!row) continue;
      const bool fits_float64 = std::abs(values.values<double>()[*row * part.cols() + col]) < 0x1p53;
      fail<DataError>("{}: {} would round {}, which can change the neighbours; {}", part.locate(*row, col),
                      fits_float64 ? "float32" : "float64", part.text(*row, col),
                      fits_float64 ? "build the index in float64"
                                   : "subtract an origin from the column, use a coarser unit, or leave it out");
    }
  }

  // Nothing for a column of real numbers, which are rounded as a matter of course.
  std::optional<Index> first_rounded(const Table& part, std::span<const double> values, Index col) const {
    std::optional<Index> first;
    for (Index row = 0; row < part.rows(); ++row) {
      const double value = std::abs(values[row * part.cols() + col]);
      if (value != std::floor(value) || value > 0x1p64) return std::nullopt;  // No count or time is so large.
      bool is_rounded = is_narrow_ && static_cast<float>(value) != value;
      if (value >= 0x1p53) {
        std::string digits = part.text(row, col);
        digits.erase(0, digits.find_first_not_of("+-0"));
        if (digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
        // The text of a stored float32 has only the digits that tell it from its neighbours.
        is_rounded |= digits != fmt::format("{:.0f}", value) && digits != fmt::format("{}", static_cast<float>(value));
      }
      if (is_rounded && !first) first = row;
    }
    return first;
  }

  std::unique_ptr<RowSource> rows_;
  Table features_;
  bool is_narrow_;
  std::vector<SafeRange> ranges_;
};

}  // namespace

std::unique_ptr<RowSource> search_rows(const Table& features, const Encoding& encoding, const Table& inputs,
                                       const Scaling& scaling, Dtype dtype, Metric metric) {
  std::unique_ptr<RowSource> rows = scaled_without_underflow(inputs, scaling, dtype);
  // A direction does not depend on the last digits.
  if (features.dtype() == Dtype::float32 || metric == Metric::cosine) return rows;
  return std::make_unique<UnroundedRows>(std::move(rows), features, encoding, scaling);
}

}  // namespace tandem
