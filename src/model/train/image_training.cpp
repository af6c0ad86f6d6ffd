// Training on images, with simpleNN's defaults.

#include "core/fail.h"
#include "io/distributed/global_statistics.h"
#include "model/preprocess/pixels.h"
#include "model/train/running_moments.h"
#include "model/train/training_problem.h"
#include "nn/layers/description.h"
#include "tandem/core/profile.h"
#include "tandem/model/internal/images.h"

namespace tandem {
namespace {

std::string network_text(const ImageShape& shape, Index outputs, const TrainOptions& options) {
  if (!options.hidden.empty() || options.activation) {
    fail<OptionError>("hidden layers and their activation are for tables; for images, give the whole net");
  }
  if (!options.net.empty()) return expand_preset(options.net, outputs);
  if (std::min(shape.height, shape.width) >= 8) return expand_preset("CNN_4layers", outputs);
  return fmt::format("conv(32,kernel=3,pad=same) relu dense({})", outputs);
}

// Dividing by 255 suits bytes. Unless it was asked for, other images are divided by their own range.
Scaling fit_image_scaling(const Table& images, const TrainOptions& options) {
  const ProfilePhase phase("fit_scaling");
  Scaling scaling =
      fit_weighted_scaling(images, {}, options.scale.value_or(Scale::image), options.progress, options.compute.cluster);
  if (options.scale || Features(images).holds_images(options.compute.cluster)) return scaling;
  const std::vector<ColumnSummary> pixels = summarize_all(images, options.compute.cluster);
  const double range =
      std::ranges::max(pixels, {}, &ColumnSummary::max).max - std::ranges::min(pixels, {}, &ColumnSummary::min).min;
  if (range > 0 && (range < 128 || range > 255)) std::ranges::fill(scaling.divisors, range);
  return scaling;
}

}  // namespace

bool takes_images(const TrainOptions& options) {
  if (options.start) return !options.start->members().front().image_layers().empty();
  return options.shape || takes_images(options.net);
}

std::pair<ImageShape, PixelOrder> layout_of(const Table& images, const TrainOptions& options) {
  if (options.start) {
    const ImageShape own = options.start->members().front().input_shape();
    if (options.shape.value_or(own) != own) {
      fail<ShapeError>("the model to start from takes images of {}, not {}", to_string(own),
                       to_string(options.shape.value_or(own)));
    }
    return {own, options.pixel_order.value_or(options.start->pixel_order())};
  }
  const PixelOrder order = options.pixel_order  ? *options.pixel_order
                           : images.is_planar() ? PixelOrder::chw
                                                : pixel_order_of(images.row_shape(), options.shape);
  const std::optional<ImageShape> found = options.shape ? options.shape : shape_of_rows(images, order);
  if (!found) {
    fail<OptionError>("{} does not show the size of its images; pass --shape HEIGHT,WIDTH,CHANNELS", images.source());
  }
  return {*found, order};
}

Training train_on_images(const Dataset& examples, TrainOptions options, const Fit& fit) {
  if (options.start) options.net = to_string(options.start->members().front());
  Checkpoint checkpoint(options);
  const Solver solver(options, true);

  const Table table = examples.features.table();
  const auto [shape, order] = layout_of(table, options);
  const Dataset cases{Features(table.resized(shape.size())), examples.targets, examples.weights};
  in_network_order(cases.features.table(), shape, order);  // A wrong size is better named before the labels are read.

  Preprocessor preprocessor = describe(cases, options);
  const std::string text = network_text(shape, preprocessor.outputs(), options);
  // A dense network learns the same in any order, so it needs none.
  preprocessor.pixel_order = takes_images(text) ? order : PixelOrder::hwc;
  if (!takes_images(text) && (options.shift != 0 || options.flip)) {
    fail<OptionError>("shifts and flips are for networks with convolutions");
  }
  const Cluster& cluster = options.compute.cluster;
  const Split parts = split(weighted(cases, preprocessor, options), preprocessor, options);
  const auto& [training, validation] = parts;
  const Index rows = cluster.sum(training.features.rows());
  ModelState model{preprocessor, loss_for(preprocessor.task, options, Loss::squared),
                   start_network(text, shape, preprocessor,
                                 static_cast<double>(rows) * static_cast<double>(solver.max_iterations()), 0, options)};

  if (!options.start)
    model.preprocessor.scaling = fit_image_scaling(model.arranged(training.features.table()), options);
  TrainingMemory memory = follow_batches({Features(model.arranged(training.features.table())), training.targets},
                                         options, model.preprocessor);
  const Scaling& scaling = model.preprocessor.scaling;
  if (preprocessor.task == Task::regress && !options.start) {
    model.preprocessor.target_scaling = fit_target_scaling(training.targets, {}, scaling.scale, cluster);
  }
  const auto make_objective = [&](const Network& network, const Dataset& own, const LossOptions& loss,
                                  const ProgressCallback& progress) {
    const InputOptions inputs{scaling.offsets, scaling.divisors, {options.shift, options.flip, options.seed}, progress};
    return std::make_unique<NetworkObjective>(network, model.arranged(own.features.table()),
                                              encode_targets(own.targets, model), loss, inputs);
  };
  const bool counts_errors = validation && preprocessor.task == Task::classify;
  const TrainingProblem lesson{parts, loss_options(training, model.loss, options), counts_errors, make_objective,
                               asks_for_independent_runs(options)};
  Summary summary = fit(solver, lesson, options, checkpoint, model, memory);
  const Index held = validation ? cluster.sum(validation->features.rows()) : 0;
  if (counts_errors) divide_losses(summary, 1, static_cast<double>(held));
  return {.model = Model(std::move(model)),
          .solver = solver.name(),
          .rows = rows,
          .validation_rows = held,
          .summary = summary,
          .validates_by_accuracy = counts_errors,
          .l2 = summary.l2.value_or(lesson.loss.l2),
          .memory = std::move(memory)};
}

}  // namespace tandem
