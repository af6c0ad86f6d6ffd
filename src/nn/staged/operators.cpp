// Turns layers into stages, and gives each stage the operator that runs it.

#include "nn/staged/operators.h"

#include "matrix/matrix.h"
#include "nn/embed/embedding.h"

namespace tandem {
namespace {

using Role = Stage::Role;

// Whether a pooling can be fused into a convolution. A stage's activation is monotonic, so it commutes with a maximum.
bool can_fuse(const Stage& last, const ImageLayer& layer) {
  return last.role == Role::convolution && !last.is_pooled && layer.kind == ImageLayer::Kind::maxpool &&
         layer.kernel == Extent{2, 2} &&
         (last.activation == Activation::linear || layer.activation == Activation::linear);
}

// Shapes without a window or filters.
ImageLayer bare_layer(const ImageShape& input, const ImageShape& output, Index first_parameter) {
  return {ImageLayer::Kind::avgpool, input, output, {}, {}, {0, 0}, Activation::linear, first_parameter};
}

void add_stages(ImageLayer layer, std::vector<Stage>& stages) {
  const Activation activation = layer.activation;
  if (is_gated(activation)) layer.activation = Activation::linear;
  if (stages.empty() || !can_fuse(stages.back(), layer)) {
    stages.push_back({layer, layer.filters() > 0 ? Role::convolution : Role::pooling});
  } else {
    stages.back().is_pooled = true;
    stages.back().output = layer.output;
    if (layer.activation != Activation::linear) stages.back().activation = layer.activation;
  }
  if (is_gated(activation)) {
    stages.push_back({bare_layer(layer.output, layer.output, layer.end_parameter()), Role::gate, activation});
  }
}

class PoolingOperator final : public StageOperator {
 public:
  PoolingOperator(Stage stage, const Device& device) : stage_(std::move(stage)), backend_(stage_backend(device)) {}

  void forward(const Matrix& in, const StageValues& out) override {
    backend_.pool(stage_, StageMode::forward, in, out.values, in, out.values);
  }
  void jvp(const Matrix& in, const Matrix& in_change, const StageValues& out, const Matrix& change,
           bool /*stops_at_sums*/) override {
    backend_.pool(stage_, StageMode::jvp, in, out.values, in_change, change);
  }
  void vjp(const Matrix& in, const StageValues& out, const Matrix& deltas, const Matrix& in_deltas) override {
    backend_.pool(stage_, StageMode::vjp, in, out.values, deltas, in_deltas);
  }

 private:
  Stage stage_;
  const StageBackend& backend_;
};

class GateOperator final : public StageOperator {
 public:
  GateOperator(Stage stage, const Device& device) : stage_(std::move(stage)), backend_(stage_backend(device)) {}

  void forward(const Matrix& in, const StageValues& out) override {
    backend_.gate(stage_, StageMode::forward, in, in, out.values);
  }
  void jvp(const Matrix& in, const Matrix& in_change, const StageValues& /*out*/, const Matrix& change,
           bool /*stops_at_sums*/) override {
    backend_.gate(stage_, StageMode::jvp, in, in_change, change);
  }
  void vjp(const Matrix& in, const StageValues& /*out*/, const Matrix& deltas, const Matrix& in_deltas) override {
    backend_.gate(stage_, StageMode::vjp, in, deltas, in_deltas);
  }

 private:
  Stage stage_;
  const StageBackend& backend_;
};

class EmbeddingOperator final : public StageOperator {
 public:
  EmbeddingOperator(const Layer& layer, const Matrix& like)
      : embedding_(make_embedding(layer, std::nullopt, like.dtype(), like.device())),
        weights_(like.create(1, layer.end_parameter())),
        direction_(weights_.create()) {}

  void set_weights(const Matrix& weights, bool /*needs_backward*/) override { weights_.copy_from(own_part(weights)); }
  void set_direction(const Matrix& direction) override { direction_.copy_from(own_part(direction)); }

  void forward(const Matrix& in, const StageValues& out) override { embedding_->forward(weights_, in, out.values); }
  void jvp(const Matrix& in, const Matrix& /*in_change*/, const StageValues& /*out*/, const Matrix& change,
           bool /*stops_at_sums*/) override {
    embedding_->jvp(weights_, direction_, in, change);
  }
  void vjp(const Matrix& in, const StageValues& /*out*/, const Matrix& deltas, const Matrix& in_deltas) override {
    embedding_->vjp(weights_, in, deltas, in_deltas);
  }
  void add_gradient(const Matrix& in, const StageValues& /*out*/, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    embedding_->add_gradient(weights_, in, deltas, own_part(gradient), is_first);
  }

 private:
  Matrix own_part(const Matrix& all) const { return window(all, 0, 1, weights_.cols()); }

  std::unique_ptr<Embedding> embedding_;
  Matrix weights_, direction_;
};

}  // namespace

std::vector<Stage> stages_of(const Layers& layers) {
  std::vector<Stage> stages;
  for (const Layer& any : layers) {
    const auto add_embedding = [&](Index inputs) {
      stages.push_back(
          {bare_layer({1, 1, inputs}, {1, 1, any.outputs()}, 0), Role::embedding, Activation::linear, any});
    };
    any.visit([&](const EmbedLayer& layer) { add_embedding(layer.inputs()); },
              [&](const GaussianLayer& layer) { add_embedding(layer.inputs); },
              [&](const ImageLayer& layer) { add_stages(layer, stages); },
              [&](const DenseLayer& layer) { add_stages(as_convolution(layer), stages); });
  }
  for (std::size_t i = 1; i < stages.size(); ++i) {
    stages[i].has_weights_below = stages[i - 1].has_weights() || stages[i - 1].has_weights_below;
    stages[i].activation_below = stages[i - 1].activation;
  }
  return stages;
}

std::unique_ptr<StageOperator> make_operator(const Stage& stage, const Matrix& like) {
  switch (stage.role) {
    case Role::pooling: return std::make_unique<PoolingOperator>(stage, like.device());
    case Role::gate: return std::make_unique<GateOperator>(stage, like.device());
    case Role::embedding: return std::make_unique<EmbeddingOperator>(stage.embedding, like);
    case Role::convolution: break;
  }
  return like.device().is_cpu() ? make_cpu_convolution(stage, like) : make_gpu_convolution(stage, like);
}

}  // namespace tandem
