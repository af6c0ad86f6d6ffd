#include "model/train/images/linear.h"

#include <fmt/format.h>

#include "core/threads.h"
#include "model/train/images/layout.h"
#include "model/train/pack/linear.h"
#include "nn/staged/operators.h"

namespace tandem {
namespace {

// The smallest window that leaves at most that many values. It never spans the channels of a signal.
Extent window_for(const ImageShape& shape, Index most) {
  const SignalAxis axis = signal_axis(shape);
  for (Index side = 1;; ++side) {
    const Extent window{axis == SignalAxis::x ? 1 : std::min(side, shape.height),
                        axis == SignalAxis::y ? 1 : std::min(side, shape.width)};
    const Index values = shape.height / window.y * (shape.width / window.x) * shape.channels;
    if (values <= most || side >= std::max(shape.height, shape.width)) return window;
  }
}

void read_pooled(const Table& images, const Scaling& scaling, const Stage& pooling, const Matrix& out) {
  parallel_blocks(images.rows(), rows_per_task(images.cols()), [&](Index begin, Index end) {
    const Matrix block = out.create(end - begin, images.cols()), pooled = out.slice(begin, end);
    read_scaled(images, scaling, begin, block);
    cpu_stage_backend().pool(pooling, StageMode::forward, block, pooled, block, pooled);
  });
}

}  // namespace

FoldModel fit_linear_on_images(const ImageRows& rows, FoldedRows folded, const ImageShape& shape,
                               const HeldOutLoss& loss, const ShouldContinue& should_continue) {
  const Extent window = window_for(shape, std::max<Index>(1024, (Index{1} << 22) / folded.places()));
  const std::string text = fmt::format("avgpool({}x{}) dense({})", window.y, window.x, loss.outputs());
  const Stage pooling = stages_of(parse_layers(text, shape)).front();
  const auto [held, sample] = rows.folded_images();
  folded.inputs = Matrix(folded.places(), pooling.output.size());
  read_pooled(held, folded.preprocessor.scaling, pooling, folded.inputs.slice(0, held.rows()));
  read_pooled(sample, folded.preprocessor.scaling, pooling, folded.inputs.slice(held.rows(), folded.places()));
  folded.preprocessor.features.positions.resize(pooling.output.size());
  folded.preprocessor.scaling.offsets.resize(pooling.output.size());

  FoldModel model = fit_linear(folded, loss, should_continue, least_loss_shown(loss));
  model.networks = {Network::with_parameters(text, shape, model.networks.front().parameters())};
  return model;
}

}  // namespace tandem
