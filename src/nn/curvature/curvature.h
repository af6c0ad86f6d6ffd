#pragma once

#include "nn/staged/held_rows.h"
#include "tandem/optim/objective.h"

namespace tandem {

// Products with a network's Gauss-Newton matrix at one point, over one sample of rows.
//
// The sample's values and pooling winners are kept if there is room, and are otherwise made again for each product.
// Matrix-free, a product pushes the direction through the stages and pulls the result back. Stored, it keeps every
// output's deltas at every convolution, so a product pushes only each convolution's own part and pulls nothing.
class Curvature {
 public:
  Curvature(const Layers& layers, const Matrix& like, const RowLoss& loss, const HeldRows& inputs,
            const HeldRows& targets);

  // `list` is as for CurvedObjective::set_curvature().
  CurvatureForm prepare(const Matrix& weights, const Matrix& list, CurvatureForm form);

  // Returns parts, valid until the next call.
  Matrix product(const Matrix& direction);
  Matrix output_change(const Matrix& direction);

 private:
  struct Kept {
    ChunkValues values;
    ChunkChanges slopes;  // As StageBackend::contract() takes them.
  };

  const Matrix& like() const { return network_.like(); }
  CurvatureForm cheaper_form() const;
  std::size_t kept_bytes(CurvatureForm form) const;
  void keep(const StageChunk& chunk);
  void for_each_chunk(const std::function<void(const StageChunk&, const ChunkValues&)>& body);
  void apply_head(HeadKind kind, const StageChunk& chunk, const ChunkValues& values, const Matrix& deltas, double scale,
                  int output = 0) const;
  void multiply_stored(const StageChunk& chunk, const Kept& kept) const;

  StagedNetwork network_;
  const HeldRows& inputs_;
  const HeldRows& targets_;

  Matrix list_;
  ChunkSchedule schedule_;
  CurvatureForm form_ = CurvatureForm::automatic;
  std::vector<Kept> kept_;  // For each chunk, or empty.
  Matrix parts_;
};

}  // namespace tandem
