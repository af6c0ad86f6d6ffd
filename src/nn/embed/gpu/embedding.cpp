#include "nn/embed/embedding.h"

#include <algorithm>

#include "device/launch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

class GpuEmbedding final : public Embedding {
 public:
  GpuEmbedding(EmbedLayout layout, Dtype dtype, const Device& device)
      : layout_(std::move(layout)), gpu_(gpu_of(device)), program_("nn/embed/gpu/embed.cl", dtype) {
    program_.define("WAVES", layout_.waves).define("MIXES", layout_.mixes).define("SIZE", layout_.size);
    program_.define("CODE", Kind::code).define("ONE_HOT", Kind::one_hot).define("NUMBER", Kind::number);
    std::vector<Index> table;
    for (const EmbedItem& item : layout_.items) {
      table.insert(table.end(), {static_cast<Index>(item.kind), item.inputs, item.first_column, item.first_input,
                                 item.first_output, item.first_parameter});
    }
    items_ = Matrix(std::ssize(layout_.items), sizeof(EmbedItem) / sizeof(Index), table).to(device);
    bases_ = Matrix(items_of(Kind::code).rows(), 2 * layout_.size, dtype, device, "the categories' offsets");
  }

  void forward(const Matrix& weights, const Matrix& values, const Matrix& out) override {
    kernel("code_bases")({bases_.rows() * layout_.size, group_size}, items_, weights, layout_.offsets, layout_.unknowns,
                         bases_);
    for_each_row_and_item("embed", weights, bases_, values, out.cols(), out);
  }

  void jvp(const Matrix& weights, const Matrix& direction, const Matrix& inputs, const Matrix& change) override {
    for_each_row_and_item("embed_jvp", weights, direction, inputs, change.cols(), change);
  }

  void vjp(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& in_deltas) override {
    for_each_row_and_item("embed_vjp", weights, deltas, inputs, deltas.cols(), in_deltas);
  }

  void add_gradient(const Matrix& weights, const Matrix& values, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    const auto launch = [&](const std::string& name, const Matrix& items, Index groups_each, const auto&... more) {
      kernel(name)({items.rows() * groups_each, group_size}, items, values, values.rows(), values.cols(), deltas,
                   deltas.cols(), gradient, is_first, more...);
    };
    launch("code_gradient", items_of(Kind::code), layout_.size, layout_.offsets, layout_.unknowns);
    launch("wave_gradient", items_of(Kind::number), layout_.waves, weights);
    for (Index i = 0; i < items_.rows(); ++i) {
      if (layout_.items[i].kind == Kind::one_hot) launch("one_hot_gradient", items_.row(i), layout_.items[i].inputs);
    }
  }

 private:
  using Kind = EmbedItem::Kind;

  Kernel kernel(const std::string& name) const { return gpu_.kernel(program_, name); }

  Matrix items_of(Kind kind) const {
    const auto [begin, end] = std::ranges::equal_range(layout_.items, kind, {}, &EmbedItem::kind);
    return items_.slice(begin - layout_.items.begin(), end - layout_.items.begin());
  }

  void for_each_row_and_item(const std::string& name, const Matrix& weights, const Matrix& operand,
                             const Matrix& values, Index outputs, const Matrix& results) const {
    kernel(name)(grid_of_items(items_.rows() * values.rows()), items_, items_.rows(), weights, operand, values,
                 values.rows(), values.cols(), outputs, results);
  }

  EmbedLayout layout_;
  Gpu& gpu_;
  Program program_;
  Matrix items_, bases_;
};

}  // namespace

std::unique_ptr<Embedding> make_gpu_embedding(EmbedLayout layout, Dtype dtype, const Device& device) {
  return std::make_unique<GpuEmbedding>(std::move(layout), dtype, device);
}

}  // namespace tandem
