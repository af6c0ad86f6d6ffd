#include "model/train/images/recipe.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "model/train/images/layout.h"
#include "nn/layers.h"
#include "nn/staged/stages.h"

namespace tandem {
namespace {

struct ImageBudget {
  Index width;    // The filters of the first block. Later blocks have twice as many.
  double epochs;  // For `usual_rows`.
};

constexpr double usual_rows = 60'000;

ImageBudget image_budget_for(Effort effort, Index rows) {
  ImageBudget budget = effort == Effort::quick      ? ImageBudget{16, 4}
                       : effort == Effort::standard ? ImageBudget{32, 10}
                                                    : ImageBudget{64, 24};
  if (rows >= 400'000) budget.width *= 2;
  return budget;
}

std::string extent_text(const Extent& extent) { return fmt::format("{}x{}", extent.y, extent.x); }

std::string convolution_text(Index filters, const Extent& kernel, const Extent& stride, const Extent& pad) {
  return fmt::format("conv({},kernel={},stride={},pad={}) ", filters, extent_text(kernel), extent_text(stride),
                     extent_text(pad));
}

constexpr Index largest_last_side = 4;
constexpr int fewest_blocks = 3;

// The stride of a first convolution that leaves at most `most` places along an axis.
Index stride_to(Index size, Index most) { return static_cast<Index>(std::bit_ceil<std::size_t>(ceil_div(size, most))); }

int poolings_of(Index size) { return size > largest_last_side ? 1 + poolings_of(size / 2) : 0; }

// Blocks of two convolutions with a pooling between them, until little is left of the image.
std::string image_blocks(ImageShape& shape, Index width) {
  const Index stride = stride_to(std::max(shape.height, shape.width), 64);
  shape = {ceil_div(shape.height, stride), ceil_div(shape.width, stride), width};
  const int poolings = poolings_of(std::max(shape.height, shape.width));
  std::string text;
  for (int block = 0, blocks = std::max(fewest_blocks, poolings); block < blocks; ++block) {
    const Index filters = block == 0 ? width : 2 * width, reach = block == 0 ? stride : 1;
    text += convolution_text(filters, {2 * reach + 1, 2 * reach + 1}, {reach, reach}, {reach, reach});
    if (block >= blocks - poolings) {
      const Extent window{std::min<Index>(2, shape.height), std::min<Index>(2, shape.width)};
      text += fmt::format("maxpool({}) ", extent_text(window));
      shape = {shape.height / window.y, shape.width / window.x, filters};
    }
    text += "gelu " + convolution_text(filters, {3, 3}, {}, {1, 1}) + "gelu ";
  }
  return text;
}

// The same along one axis, with longer kernels and windows. The first kernel spans all the channels.
std::string signal_blocks(ImageShape& shape, Index width) {
  const bool is_along_x = signal_axis(shape) == SignalAxis::x;
  const auto extent = [&](Index along, Index across) {
    return is_along_x ? Extent{across, along} : Extent{along, across};
  };
  const Index stride = stride_to(std::max(shape.height, shape.width), 1024), reach = 4 * stride;
  Index length = ceil_div(std::max(shape.height, shape.width), stride);
  std::string text = convolution_text(width, extent(2 * reach + 1, std::min(shape.height, shape.width)),
                                      extent(stride, 1), extent(reach, 0)) +
                     "gelu ";
  for (int block = 1; block < fewest_blocks || length > largest_last_side; ++block) {
    if (length > largest_last_side) {
      const Index window = std::min<Index>(4, length / 2);
      text += fmt::format("maxpool({}) ", extent_text(extent(window, 1)));
      length /= window;
    }
    text += convolution_text(2 * width, extent(5, 1), {}, extent(2, 0)) + "gelu ";
  }
  shape = {extent(length, 1).y, extent(length, 1).x, 2 * width};
  return text;
}

// A class is shown by a pattern anywhere. A regression may ask where the pattern is, or how often.
std::string default_image_layers(const DataProfile& data, Index width) {
  ImageShape last = data.input;
  std::string text = signal_axis(last) == SignalAxis::none ? image_blocks(last, width) : signal_blocks(last, width);
  if (data.task == Task::classify && last.height * last.width > 1)
    text += fmt::format("maxpool({}) ", extent_text({last.height, last.width}));
  return text + fmt::format("dense({})", data.outputs);
}

// A tenth of the rows, but enough to tell anything by, and no more than the verdict needs.
double held_fraction_for(Index rows) {
  constexpr Index fewest_rows = 20;
  if (rows < fewest_rows) return 0;
  const Index held = std::clamp<Index>(rows / 10, std::min<Index>(50, rows / 5), 2500);
  return static_cast<double>(held) / static_cast<double>(rows);
}

// Few rows are seen more often, in smaller batches, which gives them enough steps.
Course course_for(std::string layers, Index rows, Index epochs) {
  constexpr Index fewest_steps = 600, smallest_batch = 32;
  constexpr double full_rate = 0.008;
  const double fitting = static_cast<double>(rows) * static_cast<double>(epochs) / fewest_steps;
  const auto batch = static_cast<Index>(
      std::bit_floor(static_cast<std::size_t>(std::clamp<double>(fitting, smallest_batch, full_batch_rows))));
  return {std::move(layers), rows, epochs, std::min(batch, round_up(rows, rows_per_foursome)), full_rate};
}

}  // namespace

ImageRecipe plan_image_recipe(const TrainOptions& options, const DataProfile& data) {
  const ImageBudget budget = image_budget_for(options.effort, data.rows);
  const double more = std::min(8.0, std::cbrt(usual_rows / static_cast<double>(data.rows)));
  const Index usual_epochs = std::max<Index>(1, std::llround(budget.epochs * more));
  constexpr Index most_epochs = Index{1} << 30;  // Their steps must fit an Index.
  const Index epochs = std::min(options.iterations.value_or(usual_epochs), most_epochs);
  const bool chooses_layers = options.net.empty() && !options.start;
  const Index side = std::max(data.input.height, data.input.width);
  constexpr Index most_trial_rows = 4000;
  ImageRecipe recipe{.course = course_for(chooses_layers ? default_image_layers(data, budget.width)
                                                         : plain_layers_text(options, 0, data.outputs),
                                          data.rows, epochs),
                     .trial = course_for(default_image_layers(data, 16), std::min(data.rows, most_trial_rows),
                                         std::min(epochs, usual_epochs)),
                     .held_fraction = options.validation_fraction.value_or(held_fraction_for(data.rows)),
                     .shift = options.shift,
                     .flip = options.flip,
                     .tried_shift = std::max<Index>(1, side / 24),
                     .chooses_layers = chooses_layers,
                     .allows_tf32 = options.allows_tf32};
  // A network that has learnt already would forget at the full rate.
  if (options.start) recipe.course.rate /= 8;
  // Changed images are only a help to a network that would otherwise learn its rows by heart.
  constexpr Index fewest_epochs = 6;
  if (epochs < fewest_epochs || side == 1 || (!options.validation && recipe.held_fraction == 0)) {
    recipe.shift = recipe.shift.value_or(0);
    recipe.flip = recipe.flip.value_or(false);
  }
  return recipe;
}

}  // namespace tandem
