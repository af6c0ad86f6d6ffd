#include "nn/embed/embedding.h"

#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/embed/cpu/embedding.cpp"
#include <hwy/foreach_target.h>

#include "nn/embed/cpu/waves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class T>
class CpuEmbedding final : public Embedding {
 public:
  explicit CpuEmbedding(EmbedLayout layout) : layout_(std::move(layout)) {}

  void forward(const Matrix& weights, const Matrix& values, const Matrix& out) override {
    const std::vector<T> bases = code_bases(weights);
    for_each_strip(values.rows(), [&](const EmbedItem& item, Index begin, Index rows) HWY_ATTR {
      const Columns<T> in = columns_of(values, begin, rows, item.first_column);
      const Columns<T> to = columns_of(out, begin, rows, item.first_output);
      const T* own = parameters_of(item, weights);
      switch (item.kind) {
        case Kind::code: return look_up(own, &bases[(&item - layout_.items.data()) * 2 * layout_.size], in, to);
        case Kind::one_hot: return sum_vectors(own, item.inputs, in, to);
        case Kind::number: return waves_of(item, weights).forward(in, to);
        case Kind::plain: return copy(in, item.inputs, to);
      }
    });
  }

  void jvp(const Matrix& weights, const Matrix& direction, const Matrix& inputs, const Matrix& change) override {
    std::fill_n(host_data<T>(change), change.size(), 0);
    for_each_strip(inputs.rows(), [&](const EmbedItem& item, Index begin, Index rows) HWY_ATTR {
      const Columns<T> in = columns_of(inputs, begin, rows, item.first_column);
      const Columns<T> to = columns_of(change, begin, rows, item.first_output);
      switch (item.kind) {
        case Kind::one_hot: return sum_vectors(parameters_of(item, direction), item.inputs, in, to);
        case Kind::number: return waves_of(item, weights).jvp(parameters_of(item, direction), in, to);
        case Kind::code:
        case Kind::plain: return;
      }
    });
  }

  void vjp(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& in_deltas) override {
    for_each_strip(inputs.rows(), [&](const EmbedItem& item, Index begin, Index rows) HWY_ATTR {
      const Columns<T> from = columns_of(deltas, begin, rows, item.first_output);
      const Columns<T> to = columns_of(in_deltas, begin, rows, item.first_column);
      switch (item.kind) {
        case Kind::one_hot: return project(parameters_of(item, weights), item.inputs, from, to);
        case Kind::number:
          return waves_of(item, weights).vjp(columns_of(inputs, begin, rows, item.first_column), from, to);
        case Kind::plain: return copy(from, item.inputs, to);
        case Kind::code: return;
      }
    });
  }

  // A task owns an item's parameters, so the order of sums is fixed.
  void add_gradient(const Matrix& weights, const Matrix& values, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    if (is_first) std::fill_n(host_data<T>(gradient), gradient.size(), 0);
    parallel_for(std::ssize(layout_.items), [&](Index i) HWY_ATTR {
      const EmbedItem& item = layout_.items[i];
      const Columns<T> in = columns_of(values, 0, values.rows(), item.first_column);
      const Columns<T> from = columns_of(deltas, 0, values.rows(), item.first_output);
      switch (item.kind) {
        case Kind::code: return add_code_gradient(item, in, from, parameters_of(item, gradient));
        case Kind::one_hot: return add_one_hot_gradient(item, in, from, parameters_of(item, gradient));
        case Kind::number: return waves_of(item, weights).add_gradient(in, from, parameters_of(item, gradient));
        case Kind::plain: return;
      }
    });
  }

 private:
  using Kind = EmbedItem::Kind;

  static Columns<T> columns_of(const Matrix& matrix, Index begin, Index rows, Index first) {
    return {host_data<T>(matrix) + begin * matrix.cols() + first, matrix.cols(), rows};
  }
  static T* parameters_of(const EmbedItem& item, const Matrix& all) { return host_data<T>(all) + item.first_parameter; }
  Waves<T> waves_of(const EmbedItem& item, const Matrix& weights) const {
    return {parameters_of(item, weights), layout_.waves, layout_.mixes};
  }

  // Calls body(item, first row, rows) on strips of rows, which stay in the cache from item to item.
  template <class Body>
  void for_each_strip(Index rows, const Body& body) const {
    constexpr Index task_rows = 256, strip_rows = 64;
    parallel_blocks(rows, task_rows, [&](Index begin, Index end) HWY_ATTR {
      for (; begin < end; begin += strip_rows) {
        for (const EmbedItem& item : layout_.items) body(item, begin, std::min(strip_rows, end - begin));
      }
    });
  }

  // For each column of codes, offsets . table and then unknowns . table.
  std::vector<T> code_bases(const Matrix& weights) const {
    const Index size = layout_.size;
    std::vector<T> bases;
    for (const EmbedItem& item : layout_.items) {
      if (item.kind != Kind::code) break;
      for (const Matrix* constants : {&layout_.offsets, &layout_.unknowns}) {
        const T* factors = host_data<T>(*constants) + item.first_input;
        const T* table = parameters_of(item, weights);
        std::vector<double> sums(size);
        for (Index c = 0; c < item.inputs; ++c) add_scaled(factors[c], table + c * size, sums.data());
        bases.insert(bases.end(), sums.begin(), sums.end());
      }
    }
    return bases;
  }

  // to += factor * from, for one category's vector.
  template <class From, class To>
  void add_scaled(T factor, const From* from, To* to) const {
    for (Index d = 0; d < layout_.size; ++d) to[d] += factor * static_cast<To>(from[d]);
  }

  void look_up(const T* table, const T* bases, Columns<T> codes, Columns<T> out) const {
    const Index size = layout_.size;
    for (Index row = 0; row < codes.rows; ++row) {
      const auto code = static_cast<Index>(*codes[row]);
      for (Index d = 0; d < size; ++d) out[row][d] = code < 0 ? bases[size + d] : table[code * size + d] - bases[d];
    }
  }

  void sum_vectors(const T* table, Index inputs, Columns<T> in, Columns<T> out) const {
    for (Index row = 0; row < in.rows; ++row) {
      std::fill_n(out[row], layout_.size, 0);
      for (Index c = 0; c < inputs; ++c) add_scaled(in[row][c], table + c * layout_.size, out[row]);
    }
  }

  void project(const T* table, Index inputs, Columns<T> deltas, Columns<T> out) const {
    for (Index row = 0; row < deltas.rows; ++row) {
      for (Index c = 0; c < inputs; ++c) {
        out[row][c] = std::inner_product(deltas[row], deltas[row] + layout_.size, table + c * layout_.size, T{0});
      }
    }
  }

  static void copy(Columns<T> from, Index count, Columns<T> to) {
    for (Index row = 0; row < from.rows; ++row) std::copy_n(from[row], count, to[row]);
  }

  // Totals are in float64 because one category may have most of the rows.

  void add_code_gradient(const EmbedItem& item, Columns<T> codes, Columns<T> deltas, T* gradient) const {
    const Index size = layout_.size;
    std::vector<double> totals(item.inputs * size), known(size), unknown(size);
    for (Index row = 0; row < codes.rows; ++row) {
      const auto code = static_cast<Index>(*codes[row]);
      add_scaled(1, deltas[row], code < 0 ? unknown.data() : known.data());
      if (code >= 0) add_scaled(1, deltas[row], &totals[code * size]);
    }
    const T* offsets = host_data<T>(layout_.offsets) + item.first_input;
    const T* unknowns = host_data<T>(layout_.unknowns) + item.first_input;
    for (Index c = 0; c < item.inputs; ++c) {
      add_scaled(-offsets[c], known.data(), &totals[c * size]);
      add_scaled(unknowns[c], unknown.data(), &totals[c * size]);
      add_scaled(1, &totals[c * size], gradient + c * size);
    }
  }

  void add_one_hot_gradient(const EmbedItem& item, Columns<T> in, Columns<T> deltas, T* gradient) const {
    const Index size = layout_.size;
    std::vector<double> totals(item.inputs * size);
    for (Index row = 0; row < in.rows; ++row) {
      for (Index c = 0; c < item.inputs; ++c) add_scaled(in[row][c], deltas[row], &totals[c * size]);
    }
    for (Index c = 0; c < item.inputs; ++c) add_scaled(1, &totals[c * size], gradient + c * size);
  }

  EmbedLayout layout_;
};

}  // namespace

std::unique_ptr<Embedding> make_vector_embedding(EmbedLayout layout, Dtype dtype) {
  return with_real_type(dtype, [&]<class T>() HWY_ATTR -> std::unique_ptr<Embedding> {
    return std::make_unique<CpuEmbedding<T>>(std::move(layout));
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(make_vector_embedding);

std::unique_ptr<Embedding> make_cpu_embedding(EmbedLayout layout, Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(make_vector_embedding)(std::move(layout), dtype);
}

}  // namespace tandem
#endif
