// Training on images, with simpleNN's defaults.

#include "core/fail.h"
#include "model/cases.h"
#include "model/pixels.h"
#include "nn/description.h"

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
  Scaling scaling = fit_scaling(images, options.scale.value_or(Scale::image), options.progress);
  if (options.scale || images.holds_images()) return scaling;
  const std::vector<ColumnSummary> pixels = images.summarize();
  const double range =
      std::ranges::max(pixels, {}, &ColumnSummary::max).max - std::ranges::min(pixels, {}, &ColumnSummary::min).min;
  if (range > 0 && (range < 128 || range > 255)) std::ranges::fill(scaling.divisors, range);
  return scaling;
}

void turn_errors_into_shares(Summary& summary, Index rows) {
  const auto divide = [&](std::optional<double>& errors) { errors = errors.value_or(0) / static_cast<double>(rows); };
  divide(summary.validation_loss);
  divide(summary.last.validation_loss);
  for (Iteration& iteration : summary.history) divide(iteration.validation_loss);
}

}  // namespace

bool takes_images(const TrainOptions& options) { return options.shape || takes_images(options.net); }

Training train_on_images(const Examples& examples, const TrainOptions& given) {
  TrainOptions options = given;
  options.task = given.task.value_or(Task::classify);
  if (!given.c && given.l2 == 0) options.c = 0.01;
  const Solver solver(options, true);

  const PixelOrder order =
      options.pixel_order.value_or(examples.features.is_planar() ? PixelOrder::chw : PixelOrder::hwc);
  const std::optional<ImageShape> found = options.shape ? options.shape : shape_of_rows(examples.features, order);
  if (!found) {
    fail<OptionError>("{} does not show the size of its images; pass --shape HEIGHT,WIDTH,CHANNELS",
                      examples.features.source());
  }
  const ImageShape& shape = *found;
  const Cases cases{Features(examples.features.widened(shape.size())), examples.targets};
  in_network_order(cases.features.table(), shape, order);  // A wrong size is better named before the labels are read.

  Coding coding = describe(cases, options);
  const std::string text = network_text(shape, coding.outputs(), options);
  // A dense network learns the same in any order, so it needs none.
  coding.pixel_order = takes_images(text) ? order : PixelOrder::hwc;
  if (!takes_images(text) && (options.shift != 0 || options.flip)) {
    fail<OptionError>("shifts and flips are for networks with convolutions");
  }
  const auto [training, validation] = split(cases, coding, options, 0);
  const Index rows = training.features.rows();
  Model::State model{coding, loss_for(coding.task, options, Loss::squared),
                     start_network(text, shape, coding,
                                   static_cast<double>(rows) * static_cast<double>(solver.max_iterations()), options)};

  const Table images = model.arranged(training.features.table());
  const Scaling& scaling = model.coding.scaling = fit_image_scaling(images, options);
  if (coding.task == Task::regress) {
    model.coding.target_scaling =
        fit_scaling(training.targets, scaling.scale == Scale::none ? Scale::none : Scale::standard);
  }
  InputOptions inputs{scaling.offsets, scaling.divisors, {options.shift, options.flip, options.seed}, options.progress};
  NetworkObjective objective(model.network(), images, encode_targets(training.targets, model),
                             {model.loss, penalty_for(options, rows)}, inputs);
  const bool counts_errors = validation && coding.task == Task::classify;
  std::optional<NetworkObjective> held_out;
  if (validation) {
    held_out.emplace(model.network(), model.arranged(validation->features.table()),
                     encode_targets(validation->targets, model), LossOptions{model.loss, 0, counts_errors}, inputs);
  }

  Summary summary = solver.run(objective, held_out ? &*held_out : nullptr, model.network().parameters());
  const Index held = held_out ? held_out->rows() : 0;
  if (counts_errors) turn_errors_into_shares(summary, held);
  return {Model(std::move(model)), solver.name(), rows, held, std::move(summary), counts_errors};
}

}  // namespace tandem
