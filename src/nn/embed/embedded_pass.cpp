#include "nn/embed/embedded_pass.h"

#include "device/launch.h"
#include "matrix/matrix.h"
#include "nn/coded/backend.h"
#include "nn/embed/embedding.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Embeds a block of rows, and runs the dense layers' fused pass on it, for one member after another. For a gradient that
// pass gets addends of zero, which it replaces by the deltas that lead back to the embedding.
class EmbeddedPass final : public NetworkPass {
 public:
  EmbeddedPass(const Layer& first, const PassShape& shape, const std::optional<Coding>& coding)
      : dense_(shape),
        members_(shape.members),
        embed_parameters_(first.end_parameter()),
        multiply_(network_backend(shape.device).make_product()) {
    const Device& device = shape.device;
    const bool is_backward = shape.needs_backward();
    if (coding && !can_look_up(first, *coding)) to_expand_ = coding;
    embedding_ = make_embedding(first, to_expand_ ? std::nullopt : coding, shape.dtype, device);
    for (DenseLayer& layer : dense_.layers) layer.first_parameter -= embed_parameters_;
    dense_.members = 1;
    dense_.has_addends = is_backward;

    const Index expanded = to_expand_ ? to_expand_->inputs() : 0;
    const Index room = work_space_values(device, shape.dtype, 16, device.is_cpu() ? 16 << 20 : 128 << 20);
    const Index most_rows =
        std::clamp<Index>(room / (expanded + first.outputs() + dense_.addend_units()), 1,
                          items_per_launch(device, shape.dtype, 16 * static_cast<double>(embed_parameters_ + 1)));
    block_rows_ = ceil_div(shape.rows, ceil_div(shape.rows, most_rows));
    whole_ = dense_pass(block_rows_);
    last_ = shape.rows % block_rows_ == 0 ? whole_ : dense_pass(shape.rows % block_rows_);

    const auto allocate = [&](Index cols) {
      return Matrix(block_rows_, cols, shape.dtype, device, "a block of activations");
    };
    expanded_ = allocate(expanded);
    embedded_ = allocate(first.outputs());
    if (!is_backward) return;
    addends_ = allocate(dense_.addend_units());
    const Index parts = std::max(whole_->gradient_parts(), last_->gradient_parts());
    parts_ = Matrix(parts, dense_.parameters(), shape.dtype, device, "the gradient");
    ones_ = parts_.create(1, parts);
    fill(ones_, 1);
  }

  Index loss_parts() const override {
    return members_ * ((ceil_div(dense_.rows, block_rows_) - 1) * whole_->loss_parts() + last_->loss_parts());
  }
  Index gradient_parts() const override { return 1; }

  void run(const PassData& data) override {
    const Index parameters = embed_parameters_ + dense_.parameters();
    Index loss_part = 0;
    for (Index begin = 0; begin < dense_.rows; begin += block_rows_) {
      const Index rows = std::min(block_rows_, dense_.rows - begin);
      NetworkPass& pass = rows == block_rows_ ? *whole_ : *last_;
      const Matrix values = to_expand_ ? expanded_.slice(0, rows) : data.inputs.slice(begin, begin + rows);
      if (to_expand_) coded_backend(dense_.device).expand(*to_expand_, data.inputs, {}, begin, rows, values);
      for (Index member = 0; member < members_; ++member, loss_part += pass.loss_parts()) {
        const auto own = [&](const Matrix& all) {
          return all.empty() ? all : window(all, member * parameters, 1, parameters);
        };
        run_block(pass,
                  {own(data.weights),
                   values,
                   share(data.targets, begin, rows),
                   share(data.outputs, begin, rows),
                   {share(data.parts.loss, loss_part, pass.loss_parts()), own(data.parts.gradient)}},
                  begin == 0);
      }
    }
  }

 private:
  static Matrix share(const Matrix& all, Index first, Index count) {
    return all.empty() ? all : all.slice(first, first + count);
  }
  Matrix embed_part(const Matrix& all) const { return window(all, 0, 1, embed_parameters_); }
  Matrix dense_part(const Matrix& all) const { return window(all, embed_parameters_, 1, dense_.parameters()); }

  std::unique_ptr<NetworkPass> dense_pass(Index rows) const {
    PassShape shape = dense_;
    shape.rows = rows;
    shape.other_rows = dense_.rows - rows;
    return network_backend(shape.device).make_pass(shape);
  }

  void run_block(NetworkPass& pass, const PassData& block, bool is_first) {
    const Matrix embedded = embedded_.slice(0, block.inputs.rows());
    embedding_->forward(embed_part(block.weights), block.inputs, embedded);
    PassData dense{dense_part(block.weights), embedded, block.targets, block.outputs, {block.parts.loss, {}}};
    if (!dense_.needs_backward()) return pass.run(dense);

    const DenseLayer& first = dense_.layers.front();
    dense.parts.gradient = parts_.slice(0, pass.gradient_parts());
    dense.addends = window(addends_, 0, first.units, embedded.rows());
    fill(dense.addends, 0);
    pass.run(dense);
    multiply_(window(ones_, 0, 1, pass.gradient_parts()), dense.parts.gradient, dense_part(block.parts.gradient),
              {.beta = is_first ? 0.0 : 1.0});
    // The embedded values are no longer needed, so their deltas replace them.
    multiply_(dense.addends, window(dense.weights, 0, first.units, first.inputs), embedded, {.transpose_a = true});
    embedding_->add_gradient(embed_part(block.weights), block.inputs, embedded, embed_part(block.parts.gradient),
                             is_first);
  }

  PassShape dense_;  // One member's dense layers as a network of their own, over all the rows.
  Index members_, embed_parameters_;
  RepeatedProduct multiply_;
  std::optional<Coding> to_expand_;  // The coding, if its columns cannot be looked up.
  std::unique_ptr<Embedding> embedding_;
  Index block_rows_;
  std::shared_ptr<NetworkPass> whole_, last_;  // For a whole block, and for the last.
  Matrix expanded_, embedded_, addends_;
  Matrix parts_, ones_;  // The parts of the dense layers' gradient, and a 1 for each.
};

}  // namespace

std::unique_ptr<NetworkPass> make_embedded_pass(const Layer& first, const PassShape& shape,
                                                const std::optional<Coding>& coding) {
  return shape.kind == PassKind::gauss_newton ? nullptr : std::make_unique<EmbeddedPass>(first, shape, coding);
}

}  // namespace tandem
