// Training on images, with simpleNN's defaults.

#include "core/fail.h"
#include "io/agreed.h"
#include "model/lesson.h"
#include "model/pixels.h"
#include "nn/description.h"
#include "tandem/core/profile.h"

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

Training train_on_images(const Cases& examples, TrainOptions options, const Fit& fit) {
  if (options.ensemble.value_or(1) > 1 || !options.categorical.empty() || options.missing == Missing::fill) {
    fail<OptionError>("ensembles, categories and filling are for tables, not images");
  }
  options.task = options.task.value_or(Task::classify);
  if (!options.c && options.l2 == 0) options.c = 0.01;
  if (options.start) {
    const ImageShape own = options.start->network().input_shape();
    if (options.shape.value_or(own) != own) {
      fail<ShapeError>("the model to start from takes images of {}, not {}", to_string(own),
                       to_string(options.shape.value_or(own)));
    }
    options.net = to_string(options.start->network());
    options.shape = own;
    options.pixel_order = options.pixel_order.value_or(options.start->pixel_order());
  }
  Checkpoint checkpoint(options);
  const Solver solver(options, true);

  const Table table = examples.features.table();
  const PixelOrder order = options.pixel_order.value_or(table.is_planar() ? PixelOrder::chw : PixelOrder::hwc);
  const std::optional<ImageShape> found = options.shape ? options.shape : shape_of_rows(table, order);
  if (!found) {
    fail<OptionError>("{} does not show the size of its images; pass --shape HEIGHT,WIDTH,CHANNELS", table.source());
  }
  const ImageShape& shape = *found;
  const Cases cases{Features(table.resized(shape.size())), examples.targets, examples.weights};
  in_network_order(cases.features.table(), shape, order);  // A wrong size is better named before the labels are read.

  Coding coding = describe(cases, options);
  const std::string text = network_text(shape, coding.outputs(), options);
  // A dense network learns the same in any order, so it needs none.
  coding.pixel_order = takes_images(text) ? order : PixelOrder::hwc;
  if (!takes_images(text) && (options.shift != 0 || options.flip)) {
    fail<OptionError>("shifts and flips are for networks with convolutions");
  }
  const Cluster& cluster = options.compute.cluster;
  const Split parts = split(weighted(cases, coding, options), coding, options);
  const auto& [training, validation] = parts;
  const Index rows = cluster.sum(training.features.rows());
  Model::State model{coding, loss_for(coding.task, options, Loss::squared),
                     start_network(text, shape, coding,
                                   static_cast<double>(rows) * static_cast<double>(solver.max_iterations()), options)};

  if (!options.start) model.coding.scaling = fit_image_scaling(model.arranged(training.features.table()), options);
  const Scaling& scaling = model.coding.scaling;
  if (coding.task == Task::regress && !options.start) {
    model.coding.target_scaling = fit_weighted_scaling(
        training.targets, {}, scaling.scale == Scale::none ? Scale::none : Scale::standard, {}, cluster);
  }
  const auto make_objective = [&](const Network& network, const Cases& own, const LossOptions& loss,
                                  const ProgressCallback& progress) {
    const InputOptions inputs{scaling.offsets, scaling.divisors, {options.shift, options.flip, options.seed}, progress};
    return std::make_unique<NetworkObjective>(network, model.arranged(own.features.table()),
                                              encode_targets(own.targets, model), loss, inputs);
  };
  const bool counts_errors = validation && coding.task == Task::classify;
  const Lesson lesson{parts, loss_options(training, model.loss, options), counts_errors, make_objective,
                      asks_for_independent_runs(options)};
  Summary summary = fit(solver, lesson, options, checkpoint, model);
  const Index held = validation ? cluster.sum(validation->features.rows()) : 0;
  if (counts_errors) divide_losses(summary, 1, static_cast<double>(held));
  return {Model(std::move(model)), solver.name(), rows, held, std::move(summary), counts_errors, lesson.loss.l2};
}

}  // namespace tandem
