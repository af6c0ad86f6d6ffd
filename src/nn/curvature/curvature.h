#pragma once

#include "nn/staged/held_rows.h"
#include "tandem/optim/objective.h"

namespace tandem {

// Products with a network's Gauss-Newton matrix at one point, over one sample of rows.
//
// The sample's values and pooling winners are kept if there is room, and are otherwise recomputed for each product. A
// matrix-free product is a jvp and then a vjp through all the stages. The stored form keeps every output's deltas at
// every stage with weights, so its product needs only each such stage's own jvp, and no vjp. Coded inputs are never kept,
// but are expanded again for each product.
class Curvature {
 public:
  Curvature(const Layers& layers, const Matrix& like, const RowLoss& loss, const HeldRows& inputs,
            const HeldRows& targets);

  // Fixes the point and the sample, as CurvedObjective::set_curvature() does.
  CurvatureForm prepare(const Matrix& weights, const Matrix& list, CurvatureForm form);

  // Returns the parts of the Gauss-Newton product, which are valid until the next call.
  Matrix product(const Matrix& direction);
  Matrix output_change(const Matrix& direction);

 private:
  struct Kept {
    ChunkValues values;
    ChunkChanges slopes;  // Every output's deltas, laid out for StageBackend::contract().
  };

  const Matrix& like() const { return network_.like(); }
  bool keeps_inputs() const { return !inputs_.coding(); }
  CurvatureForm cheaper_form() const;
  std::size_t kept_bytes(CurvatureForm form) const;
  void keep(const StageChunk& chunk);
  void for_each_chunk(const std::function<void(const StageChunk&, const ChunkValues&)>& body);
  void apply_head(HeadKind kind, const StageChunk& chunk, const ChunkValues& values, const Matrix& deltas, double scale,
                  int output = 0) const;
  void multiply_stored(const StageChunk& chunk, const ChunkValues& values, const ChunkChanges& slopes) const;

  StagedNetwork network_;
  const HeldRows& inputs_;
  const HeldRows& targets_;

  Matrix list_;
  ChunkSchedule schedule_;
  CurvatureForm form_ = CurvatureForm::automatic;
  std::vector<Kept> kept_;  // An entry for each chunk, or empty if there is no room.
  Matrix parts_;
};

}  // namespace tandem
