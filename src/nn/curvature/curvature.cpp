#include "nn/curvature/curvature.h"

#include "device/device.h"
#include "device/profiled.h"

namespace tandem {

Curvature::Curvature(const Layers& layers, const Matrix& like, const RowLoss& loss, const HeldRows& inputs,
                     const HeldRows& targets)
    : network_(layers, like, loss), inputs_(inputs), targets_(targets) {}

std::size_t Curvature::kept_bytes(CurvatureForm form) const {
  const auto copies = static_cast<std::size_t>(form == CurvatureForm::stored ? 1 + network_.outputs() : 1);
  const Index values = network_.values_per_row() - (keeps_inputs() ? 0 : network_.stages().front().input.size());
  return round_up(schedule_.rows, rows_per_foursome) * values * (copies * size_of(like().dtype()) + 1);
}

// Compares the costs of the two forms, in multiply-adds for one row and one product.
CurvatureForm Curvature::cheaper_form() const {
  constexpr double products_per_solve = 15;
  const double per_stored_value = network_.backend().cost_of_stored_value(like());
  const auto outputs = static_cast<double>(network_.outputs());
  double saved = 0;
  for (const Stage& stage : network_.stages()) {
    if (!stage.has_weights()) continue;
    const auto work = static_cast<double>(stage.has_weights_below ? stage.sums().size() * stage.fan_in() : 0);
    saved += (2 - outputs / products_per_solve) * work;
    saved -= per_stored_value * outputs * static_cast<double>(stage.output.size());
  }
  // The form changes the rounding, so it follows from the budget's limit, never from what is free.
  const bool fits = kept_bytes(CurvatureForm::stored) <= like().device().memory_limit() / 4;
  return saved > 0 && fits ? CurvatureForm::stored : CurvatureForm::matrix_free;
}

CurvatureForm Curvature::prepare(const Matrix& weights, const Matrix& list, CurvatureForm form) {
  const Profiled profiled("curvature_point", like().dtype(), like().device(), weights.bytes());
  const Index rows_before = schedule_.rows;
  schedule_ = network_.schedule(list.empty() ? inputs_.rows() : list.size());
  list_ = list.clone();
  if (form == CurvatureForm::automatic) form = cheaper_form();
  if (std::exchange(form_, form) != form || rows_before != schedule_.rows) {
    kept_.clear();
    parts_ = Matrix(schedule_.parts(), like().cols(), like().dtype(), like().device(), "a Gauss-Newton product");
    const bool has_room = kept_bytes(form) <= available_memory(like().device()) / 3;
    if (has_room || form == CurvatureForm::stored) kept_.resize(schedule_.chunks());
  }
  network_.set_weights(weights, true);
  if (!kept_.empty())
    network_.for_each_chunk(schedule_, !keeps_inputs(), [&](const StageChunk& chunk) { keep(chunk); });
  return form;
}

void Curvature::keep(const StageChunk& chunk) {
  auto& [values, slopes] = kept_[chunk.number];
  const Index rows = chunk.padded_rows();
  if (values.empty()) values = network_.allocate_values(rows, keeps_inputs());
  if (!keeps_inputs()) values.front() = chunk.values.front();
  inputs_.load(list_, chunk, values.front().values);
  network_.forward(values);
  if (form_ != CurvatureForm::stored) return;

  slopes.resize(values.size());
  for (Index output = 0; output < network_.outputs(); ++output) {
    ChunkChanges deltas = chunk.changes;
    for (std::size_t i = 1; i < slopes.size(); ++i) {
      if (!network_.stages()[i - 1].has_weights()) continue;
      if (slopes[i].empty()) {
        slopes[i] =
            Matrix(network_.outputs() * rows, deltas[i].cols(), like().dtype(), like().device(), "the stored Jacobian");
      }
      deltas[i] = slopes[i].slice(output * rows, (output + 1) * rows);
    }
    apply_head(HeadKind::output, chunk, values, deltas.back(), 1, static_cast<int>(output));
    network_.vjp(values, deltas);
  }
}

void Curvature::for_each_chunk(const std::function<void(const StageChunk&, const ChunkValues&)>& body) {
  const bool loads_inputs = kept_.empty() || !keeps_inputs();
  network_.for_each_chunk(schedule_, loads_inputs, [&](const StageChunk& chunk) {
    ChunkValues values = kept_.empty() ? chunk.values : kept_[chunk.number].values;
    if (loads_inputs) {
      values.front() = chunk.values.front();
      inputs_.load(list_, chunk, values.front().values);
    }
    if (kept_.empty()) network_.forward(values);
    body(chunk, values);
  });
}

void Curvature::apply_head(HeadKind kind, const StageChunk& chunk, const ChunkValues& values, const Matrix& deltas,
                           double scale, int output) const {
  // Stored slopes already include the last activation's derivative.
  const bool is_activated = kind == HeadKind::hessian && form_ == CurvatureForm::stored;
  const Activation activation = is_activated ? Activation::linear : network_.stages().back().activation;
  if (network_.loss().hessian_needs_targets()) targets_.load(list_, chunk, chunk.targets);
  network_.backend().apply_head({kind, network_.loss(), activation, chunk.rows(), scale, output}, values.back().values,
                                chunk.targets, deltas, {}, true);
}

// Computes the deltas of a product in the stored form, and leaves them in the chunk's changes.
void Curvature::multiply_stored(const StageChunk& chunk, const ChunkValues& values, const ChunkChanges& slopes) const {
  bool is_first = true;
  for (std::size_t i = 1; i < slopes.size(); ++i) {
    if (slopes[i].empty()) continue;
    network_.jvp_of_stage(i - 1, values, chunk.changes[i]);
    network_.backend().contract(slopes[i], chunk.changes[i], chunk.spare, std::exchange(is_first, false));
  }
  apply_head(HeadKind::hessian, chunk, values, chunk.spare, 1 / static_cast<double>(schedule_.rows));
  for (std::size_t i = 1; i < slopes.size(); ++i) {
    if (!slopes[i].empty()) network_.backend().combine(slopes[i], chunk.spare, chunk.changes[i]);
  }
}

Matrix Curvature::product(const Matrix& direction) {
  const Profiled profiled("gauss_newton", like().dtype(), like().device(), kept_bytes(form_) + parts_.bytes());
  network_.set_direction(direction);
  for_each_chunk([&](const StageChunk& chunk, const ChunkValues& values) {
    if (form_ == CurvatureForm::stored) {
      multiply_stored(chunk, values, kept_[chunk.number].slopes);
    } else {
      network_.jvp(values, chunk.changes);
      apply_head(HeadKind::hessian, chunk, values, chunk.changes.back(), 1 / static_cast<double>(schedule_.rows));
      network_.vjp(values, chunk.changes);
    }
    network_.add_gradient(values, chunk.changes, parts_.row(chunk.part), chunk.is_first);
  });
  return parts_;
}

Matrix Curvature::output_change(const Matrix& direction) {
  Matrix change = like().create(schedule_.rows, network_.outputs());
  network_.set_direction(direction);
  for_each_chunk([&](const StageChunk& chunk, const ChunkValues& values) {
    network_.jvp(values, chunk.changes);
    change.copy_from(chunk.changes.back(), {0, chunk.rows(), chunk.begin});
  });
  return change;
}

}  // namespace tandem
