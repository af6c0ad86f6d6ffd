// A task takes whole units of the first layer, so it alone writes their gradients, and their weights stay in its cache.

#include "nn/coded/backend.h"

#include <utility>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/coded/cpu/backend.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class T>
class CodedUnits {
 public:
  CodedUnits(const Coding& coding, const CodedBlock& block)
      : coding_(coding),
        block_(block),
        columns_(host_data<CodedColumn>(coding.columns), coding.columns.rows()),
        rows_(block.values.rows()) {}

  void gather(const Matrix& weights, const Matrix& narrow_weights, Index unit) const {
    const T* own = of_unit(weights, coding_.inputs(), unit);
    T* narrow = of_unit(narrow_weights, std::ssize(columns_), unit);
    T* addends = host_data<T>(block_.addends) + unit * rows_;
    const int* codes = host_data<int>(block_.codes);
    std::fill_n(addends, rows_, 0);
    for (const auto [first, categories] : columns_) {
      *narrow++ = categories == 0 ? own[first] : 0;
      if (categories == 0) continue;
      const T* w = own + first;
      const bool has_unknowns = std::find(codes, codes + rows_, -1) != codes + rows_;
      const T offset = dot(w, host_data<T>(coding_.offsets) + first, categories);
      const T unknown = has_unknowns ? dot(w, host_data<T>(coding_.unknowns) + first, categories) : 0;
      for (Index row = 0; row < rows_; ++row) addends[row] += codes[row] < 0 ? unknown : w[codes[row]] - offset;
      codes += rows_;
    }
  }

  // `totals` has a zero for each input, before and after. It is in float64 because one code may have most of the rows.
  void scatter(const Matrix& narrow_gradient, const Matrix& gradient, bool is_first, Index unit, double* totals) const {
    T* own = of_unit(gradient, coding_.inputs(), unit);
    const T* narrow = of_unit(narrow_gradient, std::ssize(columns_), unit);
    const T* deltas = host_data<T>(block_.addends) + unit * rows_;
    const int* codes = host_data<int>(block_.codes);
    for (const auto [first, categories] : columns_) {
      T* to = own + first;
      const T of_number = *narrow++;
      if (categories == 0) {
        *to = is_first ? of_number : *to + of_number;
        continue;
      }
      double known = 0, unknown = 0;
      for (Index row = 0; row < rows_; ++row) {
        if (codes[row] < 0) {
          unknown += deltas[row];
        } else {
          known += deltas[row];
          totals[codes[row]] += deltas[row];
        }
      }
      const T* offsets = host_data<T>(coding_.offsets) + first;
      const T* unknowns = host_data<T>(coding_.unknowns) + first;
      for (Index j = 0; j < categories; ++j) {
        const T common = static_cast<T>(unknown) * unknowns[j] - static_cast<T>(known) * offsets[j];
        to[j] = is_first ? common : to[j] + common;
      }
      for (Index row = 0; row < rows_; ++row) {
        if (codes[row] >= 0) to[codes[row]] += static_cast<T>(std::exchange(totals[codes[row]], 0));
      }
      codes += rows_;
    }
  }

 private:
  // Where a unit's weights start among the parameters of networks with that many inputs. Units count across members.
  T* of_unit(const Matrix& parameters, Index inputs, Index unit) const {
    const Index member = unit / block_.units;
    return host_data<T>(parameters) + member * (parameters.cols() / block_.members) + unit % block_.units * inputs;
  }

  static T dot(const T* a, const T* b, Index count) {
    Vector<T> even = splat<T>(0), odd = even;
    Index at = 0;
    for (; at + 2 * lanes<T> <= count; at += 2 * lanes<T>) {
      even = hn::MulAdd(load(a + at), load(b + at), even);
      odd = hn::MulAdd(load(a + at + lanes<T>), load(b + at + lanes<T>), odd);
    }
    T sum = sum_of<T>(even + odd);
    for (; at < count; ++at) sum += a[at] * b[at];
    return sum;
  }

  const Coding& coding_;
  const CodedBlock& block_;
  std::span<const CodedColumn> columns_;
  Index rows_;
};

}  // namespace

void gather_units(const Coding& coding, const CodedBlock& block, const Matrix& weights, const Matrix& narrow_weights,
                  Index begin, Index end) {
  with_real_type(weights.dtype(), [&]<class T>() HWY_ATTR {
    const CodedUnits<T> units(coding, block);
    for (Index unit = begin; unit < end; ++unit) units.gather(weights, narrow_weights, unit);
  });
}

void scatter_units(const Coding& coding, const CodedBlock& block, const Matrix& narrow_gradient, const Matrix& gradient,
                   bool is_first, Index begin, Index end) {
  std::vector<double> totals(coding.inputs());
  with_real_type(gradient.dtype(), [&]<class T>() HWY_ATTR {
    const CodedUnits<T> units(coding, block);
    for (Index unit = begin; unit < end; ++unit) {
      units.scatter(narrow_gradient, gradient, is_first, unit, totals.data());
    }
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(gather_units);
HWY_EXPORT(scatter_units);

namespace {

template <class T>
void expand_row(const Coding& coding, const T* values, T* out) {
  const T* offsets = host_data<T>(coding.offsets);
  for (const auto [first, categories] : std::span(host_data<CodedColumn>(coding.columns), coding.columns.rows())) {
    const T value = *values++;
    if (categories == 0) {
      out[first] = value;
    } else if (value < 0) {
      std::copy_n(host_data<T>(coding.unknowns) + first, categories, out + first);
    } else {
      for (Index input = first; input < first + categories; ++input) out[input] = 0 - offsets[input];
      out[first + static_cast<Index>(value)] += 1;
    }
  }
}

// Each task's units are enough to repay a pass over all the inputs, such as clearing its totals.
template <class Task>
void for_units_in_parallel(const Coding& coding, const CodedBlock& block, const Task& task) {
  parallel_blocks(block.addends.rows(), 8 * rows_per_task(coding.inputs() + 8 * block.codes.size()), task);
}

// Calls body(whole, narrow, count) for each member's parameters after its first layer's weights.
template <class T, class Body>
void for_each_rest(const Coding& coding, const CodedBlock& block, const Matrix& whole, const Matrix& narrow,
                   const Body& body) {
  const Index count = whole.cols() / block.members - block.units * coding.inputs();
  for (Index member = 1; member <= block.members; ++member) {
    body(host_data<T>(whole) + member * whole.cols() / block.members - count,
         host_data<T>(narrow) + member * narrow.cols() / block.members - count, count);
  }
}

class CpuCodedBackend final : public CodedBackend {
  void expand(const Coding& coding, const Matrix& values, const Matrix& list, Index first, Index rows,
              const Matrix& out) const override {
    const Index* listed = host_data<Index>(list);
    with_real_type(out.dtype(), [&]<class T>() {
      parallel_blocks(rows, 8 * rows_per_task(out.cols()), [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
          const Index row = listed != nullptr ? std::clamp<Index>(listed[first + i], 0, values.rows() - 1) : first + i;
          expand_row(coding, host_data<T>(values) + row * values.cols(), host_data<T>(out) + i * out.cols());
        }
      });
      std::fill(host_data<T>(out) + rows * out.cols(), host_data<T>(out) + out.size(), 0);
    });
  }

  void gather(const Coding& coding, const CodedBlock& block, const Matrix& weights,
              const Matrix& narrow_weights) const override {
    with_real_type(weights.dtype(), [&]<class T>() {
      const T* values = host_data<T>(block.values);
      int* codes = host_data<int>(block.codes);
      for (const Index column : coding.coded.values<Index>()) {
        for (Index at = column; at < block.values.size(); at += block.values.cols()) {
          *codes++ = static_cast<int>(values[at]);
        }
      }
      for_each_rest<T>(coding, block, weights, narrow_weights,
                       [](const T* whole, T* narrow, Index count) { std::copy_n(whole, count, narrow); });
    });
    for_units_in_parallel(coding, block, [&](Index begin, Index end) {
      HWY_DYNAMIC_DISPATCH(gather_units)(coding, block, weights, narrow_weights, begin, end);
    });
  }

  void scatter(const Coding& coding, const CodedBlock& block, const Matrix& narrow_parts, const Matrix& gradient,
               bool is_first) const override {
    with_real_type(gradient.dtype(), [&]<class T>() {
      const Index size = narrow_parts.cols();
      T* sums = host_data<T>(narrow_parts);
      for (Index part = 1; part < narrow_parts.rows(); ++part) {
        std::transform(sums, sums + size, sums + part * size, sums, std::plus());
      }
      for_each_rest<T>(coding, block, gradient, narrow_parts, [is_first](T* whole, const T* narrow, Index count) {
        for (Index i = 0; i < count; ++i) whole[i] = is_first ? narrow[i] : whole[i] + narrow[i];
      });
    });
    for_units_in_parallel(coding, block, [&](Index begin, Index end) {
      HWY_DYNAMIC_DISPATCH(scatter_units)(coding, block, narrow_parts, gradient, is_first, begin, end);
    });
  }
};

}  // namespace

const CodedBackend& cpu_coded_backend() {
  static const CpuCodedBackend backend;
  return backend;
}

}  // namespace tandem
#endif
