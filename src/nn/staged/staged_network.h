#pragma once

#include <functional>
#include <mutex>

#include "core/arithmetic.h"
#include "nn/staged/stages.h"

namespace tandem {

// A chunk's inputs, and then the outputs of each stage.
using ChunkValues = std::vector<StageValues>;
// The changes or the deltas for each entry of ChunkValues. The entry for the inputs is empty.
using ChunkChanges = std::vector<Matrix>;

// How rows are divided. Parts run in parallel and have sums of their own; a part's chunks run in order. The schedule
// follows from the shape and the budget's limit alone, which makes the sums repeatable.
struct ChunkSchedule {
  Index rows = 0, part_rows = 1, chunk_rows = 1;

  Index parts() const { return ceil_div(rows, part_rows); }
  Index chunks() const { return parts() * ceil_div(part_rows, chunk_rows); }
};

struct StageChunk {
  Index number, part;
  bool is_first;  // Whether this is the first chunk of its part.
  Index begin, end;
  // Work space, cut to the chunk's rows and their padding. `values` is empty unless it was asked for.
  ChunkValues values;
  ChunkChanges changes;
  Matrix targets;
  Matrix spare;  // Scratch space in the shape of the outputs.

  Index rows() const { return end - begin; }
  Index padded_rows() const { return round_up(rows(), rows_per_foursome); }
};

// Runs a network's stages on chunks, and keeps the work space.
class StagedNetwork {
 public:
  // `like` has the shape, the type and the device of the network's parameters.
  StagedNetwork(const Layers& layers, Matrix like, const RowLoss& loss = {});

  const std::vector<Stage>& stages() const { return stages_; }
  const Matrix& like() const { return like_; }
  const RowLoss& loss() const { return loss_; }
  Index outputs() const { return stages_.back().output.size(); }
  const StageBackend& backend() const { return stage_backend(like_.device()); }
  Index values_per_row() const;

  ChunkSchedule schedule(Index rows) const;
  // Allocates only when a chunk is larger than any before.
  void for_each_chunk(const ChunkSchedule& schedule, bool needs_values,
                      const std::function<void(const StageChunk&)>& body);
  ChunkValues allocate_values(Index rows, bool has_inputs = true) const;

  void set_weights(const Matrix& weights, bool needs_backward);
  void set_direction(const Matrix& direction);

  void forward(const ChunkValues& values) const;
  void jvp(const ChunkValues& values, const ChunkChanges& changes) const;
  // Writes the change in one stage's sums that its own part of the direction makes.
  void jvp_of_stage(std::size_t stage, const ChunkValues& values, const Matrix& change) const;
  // Computes the deltas of every stage from those of the last.
  void vjp(const ChunkValues& values, const ChunkChanges& deltas) const;
  // After vjp(), the derivatives by the inputs of a network that takes no images.
  Matrix input_slopes(const Matrix& weights, const ChunkValues& values, const ChunkChanges& deltas) const;
  void add_gradient(const ChunkValues& values, const ChunkChanges& deltas, const Matrix& gradient, bool is_first) const;
  // Runs the chunk forward. Then for each output, leaves its deltas in the chunk's changes and calls take(output).
  void vjp_of_each_output(const StageChunk& chunk, HeadKind kind, double scale,
                          const std::function<void(Index)>& take) const;

 private:
  StageChunk borrow_work_space(Index rows, bool needs_values);

  Matrix like_;
  RowLoss loss_;
  std::vector<Stage> stages_;
  std::vector<std::unique_ptr<StageOperator>> operators_;
  std::mutex mutex_;
  std::vector<StageChunk> idle_;
};

}  // namespace tandem
