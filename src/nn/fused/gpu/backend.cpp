// A dense network's passes on a GPU: one kernel that is compiled for the layers, or else a product for each layer.

#include "device/launch.h"
#include "matrix/gpu/multiplier.h"
#include "matrix/matrix.h"
#include "nn/fused/pass.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Every layer is unrolled, so the time to compile grows with their number.
constexpr std::size_t most_fused_layers = 8;

// A row of tile_pass.cl's arena is padded to whole tiles, and then by a gap.
constexpr Index arena_tile_columns = 8, arena_row_gap = 4;

Index launch_rows(const PassShape& shape) {
  // A multiply-add for each weight going forward, and two going back.
  const Index row_operations = (shape.needs_backward() ? 6 : 2) * shape.copies() * shape.members * shape.parameters();
  return std::min({shape.rows, shape.device.tuning().rows_per_launch.value_or(shape.rows),
                   items_per_launch(shape.device, shape.dtype, static_cast<double>(row_operations))});
}

// The addends from a row of the first unit on. Those of the next unit are still addends.cols() further.
Matrix addends_from(const PassData& data, Index row) {
  return data.addends.empty() ? data.addends : window(data.addends, row, 1, data.addends.size() - row);
}

// Cuts the rows into launches that are short enough for the device. Each launch writes parts of its own.
class FusedPass final : public NetworkPass {
 public:
  FusedPass(const PassShape& shape, const Program& program, const Grid& grid)
      : kernel_(gpu_of(shape.device).kernel(program, "pass")),
        grid_(grid),
        members_(shape.members),
        launch_rows_(launch_rows(shape)),
        launches_(ceil_div(shape.rows, launch_rows_)),
        delta_(shape.loss.delta),
        scale_(1 / static_cast<double>(shape.mean_rows())) {}

  Index loss_parts() const override { return launches_ * grid_.groups; }
  Index gradient_parts() const override { return loss_parts() / members_; }

  void run(const PassData& data) override {
    for (Index launch = 0; launch < launches_; ++launch) {
      const auto share = [&](const Matrix& all, Index count) {
        return all.empty() ? all : all.slice(launch * count, std::min(all.rows(), (launch + 1) * count));
      };
      const Matrix inputs = share(data.inputs, launch_rows_);
      kernel_(grid_, data.weights, data.direction, static_cast<int>(members_), inputs,
              share(data.targets, launch_rows_), inputs.rows(), delta_, scale_, share(data.outputs, launch_rows_),
              share(data.parts.loss, grid_.groups), share(data.parts.gradient, grid_.groups / members_),
              addends_from(data, launch * launch_rows_), data.addends.cols());
    }
  }

 private:
  Kernel kernel_;
  Grid grid_;
  Index members_, launch_rows_, launches_;
  double delta_, scale_;
};

// Each member gets as many of the groups that the device can hold as it has blocks of rows for, and at least one.
Index groups_for(const PassShape& shape, Index block_rows, Index groups_per_unit) {
  const Index share = std::max<Index>(1, groups_per_unit * shape.device.info().compute_units / shape.members);
  return shape.members * std::min(ceil_div(launch_rows(shape), block_rows), share);
}

// Where a kernel keeps each layer's inputs and weights.
struct Placement {
  std::vector<Index> values = {0};  // The offsets of each layer's inputs, of the outputs, and of their end.
  std::vector<Index> weights;
};

// LAYERS(X) expands to X(inputs, units, activation, activation below or -1, first parameter, offset of the inputs,
// offset of the weights) for each layer in order. LAYERS_BACKWARD(X) starts from the last layer.
Program program_for(std::string_view file, const PassShape& shape, const Placement& placement) {
  std::string forward;
  std::string backward;
  int activation_below = -1;
  for (std::size_t i = 0; i < shape.layers.size(); ++i) {
    const DenseLayer& layer = shape.layers[i];
    const auto activation = static_cast<int>(layer.activation);
    const std::string call =
        fmt::format(" X({}, {}, {}, {}, {}, {}, {})", layer.inputs, layer.units, activation, activation_below,
                    layer.first_parameter, placement.values[i], placement.weights[i]);
    forward += call;
    backward.insert(0, call);
    activation_below = activation;
  }
  Program program(file, shape.dtype);
  program.define("PASS_KIND", shape.kind).define("LOSS_KIND", shape.loss.kind);
  program.define("OUTPUTS", PassKind::outputs).define("GRADIENT", PassKind::gradient);
  program.define("GAUSS_NEWTON", PassKind::gauss_newton).define("IS_WEIGHTED", int{shape.loss.is_weighted});
  program.define("INPUT_COUNT", shape.layers.front().inputs).define("OUTPUT_COUNT", shape.layers.back().units);
  program.define("LAST_ACTIVATION", activation_below).define("PARAMETERS", shape.parameters());
  program.define("ADDEND_UNITS", shape.addend_units());
  program.define("VALUES", placement.values.back()).define("LAYERS(X)", forward).define("LAYERS_BACKWARD(X)", backward);
  return program;
}

// Lays out the arena that tile_pass.cl describes. The last offset in `weights` is the end of the arena.
Placement place_tiles(const PassShape& shape, Index rows) {
  const auto padded = [](Index width) { return round_up(width, arena_tile_columns); };
  const auto pitch = [&](Index width) { return padded(width) + arena_row_gap; };
  Placement placement;
  placement.values.push_back(rows * pitch(shape.layers.front().inputs));
  for (const DenseLayer& layer : shape.layers) {
    placement.values.push_back(placement.values.back() + rows * pitch(layer.units));
  }
  placement.weights.push_back(placement.values.back());
  for (const DenseLayer& layer : shape.layers) {
    placement.weights.push_back(placement.weights.back() + padded(layer.units) * (pitch(layer.inputs) + 1));
  }
  return placement;
}

// A pass that keeps the network in registers, or null if the network is too large for that.
std::unique_ptr<NetworkPass> make_register_pass(const PassShape& shape) {
  Placement placement;
  placement.values.push_back(shape.layers.front().inputs);
  for (const DenseLayer& layer : shape.layers) {
    placement.values.push_back(placement.values.back() + layer.units);
    placement.weights.push_back(layer.first_parameter);
  }
  // A work-item has about a kibibyte of registers. The kernel's local memory is 16 values for each work-item and sum.
  const std::size_t real = size_of(shape.dtype);
  const Index registers = shape.parameters() + shape.copies() * placement.values.back() + shape.kept_slopes();
  const bool fits_registers = registers * real <= 640;
  const bool fits_local_memory =
      (17 * group_size + 18 * shape.parameters()) * real <= shape.device.info().local_memory_bytes;
  if (!fits_registers || !fits_local_memory || shape.layers.size() > most_fused_layers) return nullptr;

  const Index size = shape.device.tuning().group_size.value_or(group_size);
  const Grid grid{
      .groups = groups_for(shape, size, group_size / size), .group_size = static_cast<int>(size), .starts_early = true};
  return std::make_unique<FusedPass>(
      shape, program_for("nn/fused/gpu/register_pass.cl", shape, placement).define("GROUP", size), grid);
}

// A pass that keeps the network in local memory, or null if the network is too large for that.
std::unique_ptr<NetworkPass> make_tile_pass(const PassShape& shape) {
  if (shape.layers.size() > most_fused_layers) return nullptr;
  const DeviceInfo& info = shape.device.info();
  // OpenCL on a CPU offers megabytes, and some drivers keep a little for themselves.
  const std::size_t room = std::min<std::size_t>(info.local_memory_bytes, 256 << 10) - 256;
  const std::optional<Index> size = shape.device.tuning().group_size;
  // Under 64 KiB, the size is the limit for one group. A compute unit may hold several, to make up for few teams.
  const bool is_cramped = room < (64 << 10);
  for (const int teams : {8, 4, 2}) {
    if (size ? Index{teams} * team_size > *size : teams == 2 && !is_cramped) continue;
    const Index rows = Index{16} * teams;
    const Placement placement = place_tiles(shape, rows);
    const std::size_t bytes = shape.copies() * placement.weights.back() * size_of(shape.dtype);
    if (bytes > room) continue;
    Program program = program_for("nn/fused/gpu/tile_pass.cl", shape, placement);
    program.define("TEAMS", teams).define("ROWS", rows).define("ARENA", placement.weights.back());
    program.define("PADDING_UNIT", arena_tile_columns).define("ROW_GAP", arena_row_gap);
    program.define("TD_TF32", int{shape.device.tf32()});
    const auto groups_per_unit = static_cast<Index>(std::min<std::size_t>(room / bytes, 2));
    program.define("RESIDENT_GROUPS", shape.dtype == Dtype::float32 ? groups_per_unit : 1);
    const Index groups = groups_for(shape, rows, is_cramped ? 4 : groups_per_unit);
    return std::make_unique<FusedPass>(shape, program, Grid{groups, teams * team_size, bytes});
  }
  return nullptr;
}

Kernel layer_kernel(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"nn/fused/gpu/layers.cl", like.dtype()}, name);
}

// The pass for a network of any size: matrix products, layer by layer, on blocks of rows.
class GemmPass final : public NetworkPass {
 public:
  explicit GemmPass(PassShape shape) : shape_(std::move(shape)) {
    const Device& device = shape_.device;
    const Index values_per_row = shape_.units() + shape_.kept_slopes() + shape_.widest_layer() + 1;
    block_rows_ = std::clamp<Index>(work_space_values(device, shape_.dtype, 4, 512 << 20) / values_per_row, 1,
                                    std::min(shape_.rows, device.tuning().rows_per_launch.value_or(shape_.rows)));

    const auto allocate = [&](Index cols) {
      return Matrix(block_rows_, cols, shape_.dtype, device, "a block of activations");
    };
    for (const DenseLayer& layer : shape_.layers) {
      values_.push_back(allocate(layer.units));
      kept_.push_back(allocate(shape_.keeps_slopes(layer) ? layer.units : 0));
    }
    if (shape_.kind != PassKind::gradient) return;
    slopes_ = allocate(shape_.widest_layer());
    ones_ = allocate(1);
    fill(ones_, 1);
  }

  Index loss_parts() const override { return shape_.members * ceil_div(block_rows_, group_size); }
  Index gradient_parts() const override { return 1; }

  void run(const PassData& data) override {
    for (Index member = 0; member < shape_.members; ++member) {
      const auto share = [&](const Matrix& all) {
        return all.empty() ? all : all.reshape(shape_.members, all.size() / shape_.members).row(member);
      };
      run_member({share(data.weights),
                  data.inputs,
                  data.targets,
                  data.outputs,
                  {share(data.parts.loss), share(data.parts.gradient)},
                  {},
                  shape_.has_addends ? share(data.addends).reshape(shape_.addend_units(), shape_.rows) : Matrix()});
    }
  }

 private:
  void run_member(const PassData& data) {
    for (Index begin = 0; begin < shape_.rows; begin += block_rows_) {
      const Index end = std::min(begin + block_rows_, shape_.rows);
      std::vector<Matrix> values = {data.inputs.slice(begin, end)};
      for (const Matrix& layer : values_) values.push_back(layer.slice(0, end - begin));
      if (shape_.kind == PassKind::outputs) values.back() = data.outputs.slice(begin, end);

      const Matrix addends = addends_from(data, begin);
      if (shape_.has_addends) move_addends(addends, values[1], false);
      forward(data.weights, values);
      if (shape_.kind == PassKind::outputs) continue;
      const DenseLayer& last = shape_.layers.back();
      layer_kernel(data.weights, "loss_of_layer")(
          grid_of_items(end - begin), values.back(), data.targets.slice(begin, end), end - begin,
          static_cast<int>(last.units), shape_.loss.kind, shape_.loss.is_weighted, shape_.loss.delta, last.activation,
          1 / static_cast<double>(shape_.mean_rows()), data.parts.loss, begin == 0);
      if (shape_.kind != PassKind::gradient) continue;
      backward(data.weights, values, data.parts.gradient, begin == 0 ? 0 : 1);
      if (shape_.has_addends) move_addends(addends, values[1], true);
    }
  }

  void move_addends(const Matrix& addends, const Matrix& layer, bool is_backward) const {
    layer_kernel(layer, "move_addends")(grid_of_items(layer.size()), layer, layer.size(), layer.cols(), addends,
                                        shape_.rows, is_backward);
  }

  static Matrix weights_of(const DenseLayer& layer, const Matrix& all) {
    return window(all, layer.first_parameter, layer.units, layer.inputs);
  }
  static Matrix biases_of(const DenseLayer& layer, const Matrix& all) {
    return window(all, layer.first_bias(), 1, layer.units);
  }

  void forward(const Matrix& weights, const std::vector<Matrix>& values) {
    for (std::size_t i = 0; i < shape_.layers.size(); ++i) {
      const DenseLayer& layer = shape_.layers[i];
      const Matrix& out = values[i + 1];
      multiply_(values[i], weights_of(layer, weights), out,
                {.transpose_b = true, .beta = i == 0 && shape_.has_addends ? 1.0 : 0.0});
      layer_kernel(out, "activate_layer")(grid_of_items(out.size()), out, out.size(),
                                          static_cast<std::uint32_t>(layer.units), biases_of(layer, weights),
                                          layer.activation, kept_[i], !kept_[i].empty());
    }
  }

  void backward(const Matrix& weights, const std::vector<Matrix>& values, const Matrix& gradient, double beta) {
    if (!kept_.back().empty()) differentiate(kept_.size() - 1, values.back(), values.back());
    for (std::size_t i = shape_.layers.size(); i-- > 0;) {
      const DenseLayer& layer = shape_.layers[i];
      const Matrix& in = values[i];
      const Matrix& deltas = values[i + 1];
      multiply_(deltas, in, weights_of(layer, gradient), {.transpose_a = true, .beta = beta});
      multiply_(window(ones_, 0, 1, in.rows()), deltas, biases_of(layer, gradient), {.beta = beta});
      if (i == 0) return;
      const Matrix slopes = window(slopes_, 0, in.rows(), in.cols());
      multiply_(deltas, weights_of(layer, weights), slopes, {});
      differentiate(i - 1, in, slopes);
    }
  }

  void differentiate(std::size_t layer, const Matrix& values, const Matrix& slopes) const {
    layer_kernel(values, "differentiate_layer")(grid_of_items(values.size()), values, values.size(), slopes,
                                                shape_.layers[layer].activation, kept_[layer]);
  }

  PassShape shape_;
  Index block_rows_;
  std::vector<Matrix> values_;
  std::vector<Matrix> kept_;  // Each layer's slopes, or an empty matrix if it keeps none.
  Matrix slopes_;
  Matrix ones_;
  Multiplier multiply_;
};

class GpuNetworkBackend final : public NetworkBackend {
  std::unique_ptr<NetworkPass> make_pass(const PassShape& shape) const override {
    if (auto pass = make_register_pass(shape)) return pass;
    if (auto pass = make_tile_pass(shape)) return pass;
    return shape.kind == PassKind::gauss_newton ? nullptr : std::make_unique<GemmPass>(shape);
  }

  RepeatedProduct make_product() const override { return Multiplier(); }

  void penalize(const Matrix& weights, double l2, const Evaluation& parts) const override {
    layer_kernel(weights, "penalize")({parts.loss.rows(), group_size}, weights, weights.cols(),
                                      weights_per_penalty_part, l2, parts.loss, parts.gradient,
                                      !parts.gradient.empty());
  }
};

}  // namespace

const NetworkBackend& gpu_network_backend() {
  static const GpuNetworkBackend backend;
  return backend;
}

}  // namespace tandem
