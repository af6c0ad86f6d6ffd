#include "nn/staged/stages.h"

#include <array>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/matrix.h"
#include "nn/staged/cpu/gate.h"
#include "nn/staged/cpu/maxpool.h"

namespace tandem {
namespace {

// stage_ops.cl as C++, for one floating-point type.
template <class real>
struct StageOps {
#include "core/dialect-inl.h"
#include "nn/staged/stage_ops.cl"
};

using Codes = StageOps<float>;
static_assert(Codes::LINEAR == int(Activation::linear) && Codes::SIGMOID == int(Activation::sigmoid) &&
              Codes::TANH == int(Activation::tanh) && Codes::RELU == int(Activation::relu) &&
              Codes::SILU == int(Activation::silu) && Codes::GELU == int(Activation::gelu));
static_assert(Codes::SQUARED == int(Loss::squared) && Codes::CROSS_ENTROPY == int(Loss::cross_entropy) &&
              Codes::HUBER == int(Loss::huber) && Codes::BINARY_CROSS_ENTROPY == int(Loss::binary_cross_entropy) &&
              Codes::POISSON == int(Loss::poisson) && int(Codes::POISSON_KNEE) == poisson_knee);
static_assert(Codes::FORWARD == int(StageMode::forward) && Codes::JVP == int(StageMode::jvp) &&
              Codes::VJP == int(StageMode::vjp));
static_assert(Codes::HEAD_LOSS == int(HeadKind::loss) && Codes::HEAD_ERRORS == int(HeadKind::errors) &&
              Codes::HEAD_HESSIAN == int(HeadKind::hessian) && Codes::HEAD_OUTPUT == int(HeadKind::output) &&
              Codes::HEAD_HESSIAN_ROOT == int(HeadKind::hessian_root));

// An inner product in 16 separate sums, which lets the compiler use vectors.
template <class T>
T dot(const T* a, const T* b, Index count) {
  std::array<T, 16> sums{};
  Index at = 0;
  for (; at + 16 <= count; at += 16) {
    for (int i = 0; i < 16; ++i) sums[i] += a[at + i] * b[at + i];
  }
  return std::inner_product(a + at, a + count, b + at, std::accumulate(sums.begin(), sums.end(), T{0}));
}

template <class T>
void load_as(const RowLoad& load, const Matrix& chunk) {
  using S = StageOps<T>;
  const typename S::Augmentation augmentation{
      narrow(load.shape.height),       narrow(load.shape.width),
      narrow(load.shape.channels),     load.shifts_y ? narrow(load.augmentation.shift) : 0,
      narrow(load.augmentation.shift), load.augmentation.flip,
      load.augmentation.seed};
  const bool augments = augmentation.shift_x > 0 || augmentation.flips;
  const bool are_bytes = load.values.dtype() == Dtype::int32;
  const Index* list = host_data<Index>(load.list);
  const T* values = host_data<T>(load.values);
  const T* scaling = host_data<T>(load.scaling);
  const int cols = narrow(chunk.cols());
  T* to = host_data<T>(chunk);
  for (Index place = load.first; place < load.first + load.rows; ++place) {
    const Index row = list != nullptr ? S::listed_row(list, place, load.values.rows()) : place;
    const std::uint64_t draw = augments ? S::draw_for(augmentation, list, load.list.size(), place) : 0;
    for (int col = 0; col < cols; ++col) {
      const int source = augments ? S::source_column(augmentation, draw, col) : col;
      *to++ = S::stored_value(values, are_bytes, row, source, cols, scaling, scaling != nullptr, col);
    }
  }
  std::fill(to, host_data<T>(chunk) + chunk.size(), 0);
}

class CpuStageBackend final : public StageBackend {
  void pool(const Stage& stage, StageMode mode, const Matrix& in, const Matrix& out, const Matrix& from,
            const Matrix& to) const override {
    if (maxpool_on_vectors(stage, mode, in, from, to)) return;
    with_real_type(in.dtype(), [&]<class T>() {
      const typename StageOps<T>::Pool pool{narrow(stage.input.height),
                                            narrow(stage.input.width),
                                            narrow(stage.input.channels),
                                            narrow(stage.kernel.y),
                                            narrow(stage.kernel.x),
                                            stage.kind == ImageLayer::Kind::maxpool,
                                            static_cast<int>(stage.activation),
                                            static_cast<int>(stage.activation_below)};
      const std::array arrays = {host_data<T>(in), host_data<T>(out), host_data<T>(from), host_data<T>(to)};
      for (int i = 0, count = narrow(out.size()); i < count; ++i) {
        StageOps<T>::pool_value(pool, static_cast<int>(mode), i, arrays[0], arrays[1], arrays[2], arrays[3]);
      }
    });
  }

  void gate(const Stage& stage, StageMode mode, const Matrix& sums, const Matrix& from,
            const Matrix& to) const override {
    gate_on_cpu(stage, mode, sums, from, to);
  }

  void load(const RowLoad& load, const Matrix& chunk) const override {
    with_real_type(chunk.dtype(), [&]<class T>() { load_as<T>(load, chunk); });
  }

  void apply_head(const Head& head, const Matrix& outputs, const Matrix& targets, const Matrix& deltas,
                  const Matrix& parts, bool is_first) const override {
    with_real_type(outputs.dtype(), [&]<class T>() {
      const typename StageOps<T>::Head own{
          static_cast<int>(head.kind),
          {static_cast<int>(head.loss.kind), head.loss.is_weighted, static_cast<T>(head.loss.delta)},
          static_cast<int>(head.activation),
          narrow(outputs.cols()),
          static_cast<T>(head.scale),
          head.output};
      double sum = is_first ? 0 : *host_data<T>(parts);
      for (Index row = 0, at = 0; row < outputs.rows(); ++row, at += outputs.cols()) {
        sum += StageOps<T>::head_row(own, row < head.rows, host_data<T>(outputs) + at,
                                     targets.empty() ? nullptr : host_data<T>(targets) + row * targets.cols(),
                                     host_data<T>(deltas) + at);
      }
      if (!parts.empty()) *host_data<T>(parts) = static_cast<T>(sum);
    });
  }

  Index head_parts(Index /*chunk_rows*/) const override { return 1; }

  void per_row_gradients(const Matrix& in, const Matrix& deltas, Index rows, const Matrix& out,
                         Index stride) const override {
    with_real_type(in.dtype(), [&]<class T>() {
      for (Index row = 0; row < rows; ++row) {
        const std::span<const T> inputs(host_data<T>(in) + row * in.cols(), in.cols());
        const std::span<const T> own(host_data<T>(deltas) + row * deltas.cols(), deltas.cols());
        T* to = host_data<T>(out) + row * stride;
        for (const T delta : own)
          to = std::ranges::transform(inputs, to, [delta](T input) { return delta * input; }).out;
        std::ranges::copy(own, to);
      }
    });
  }

  double cost_of_stored_value(const Matrix& /*like*/) const override { return 60; }

  void contract(const Matrix& slopes, const Matrix& change, const Matrix& total, bool is_first) const override {
    with_real_type(change.dtype(), [&]<class T>() {
      const Index cols = change.cols();
      T* sum = host_data<T>(total);
      for (Index row = 0; row < change.rows(); ++row) {
        for (Index output = 0; output < total.cols(); ++output, ++sum) {
          *sum = (is_first ? 0 : *sum) + dot(host_data<T>(slopes) + (output * change.rows() + row) * cols,
                                             host_data<T>(change) + row * cols, cols);
        }
      }
    });
  }

  void combine(const Matrix& slopes, const Matrix& factors, const Matrix& deltas) const override {
    with_real_type(deltas.dtype(), [&]<class T>() {
      const Index cols = deltas.cols();
      const T* factor = host_data<T>(factors);
      for (Index row = 0; row < deltas.rows(); ++row) {
        T* to = host_data<T>(deltas) + row * cols;
        std::fill_n(to, cols, 0);
        for (Index output = 0; output < factors.cols(); ++output) {
          const T* from = host_data<T>(slopes) + (output * deltas.rows() + row) * cols;
          std::transform(from, from + cols, to, to, [by = *factor++](T slope, T sum) { return sum + by * slope; });
        }
      }
    });
  }
};

}  // namespace

const StageBackend& cpu_stage_backend() {
  static const CpuStageBackend backend;
  return backend;
}

}  // namespace tandem
