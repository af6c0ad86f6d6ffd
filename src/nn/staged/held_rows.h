#pragma once

#include "nn/staged/staged_network.h"
#include "tandem/matrix/rows.h"

namespace tandem {

// The inputs or the targets of a network. They lie on its device if there is room, and otherwise stream from the host.
class HeldRows {
 public:
  // Shares values that are already where they will lie.
  HeldRows(const Matrix& values, const Device& device);
  // Whole numbers from 0 to 255 are held as bytes.
  HeldRows(const RowSource& values, const ImageShape& shape, const Matrix& like, const InputOptions& options);

  Index rows() const { return load_.values.rows(); }
  bool is_streamed() const { return load_.values.device() != device_; }
  // As they are held.
  const Matrix& values() const { return load_.values; }

  // Fills `out` with the chunk's rows: those at its places in `list`, or if that is empty the rows themselves.
  void load(const Matrix& list, const StageChunk& chunk, const Matrix& out) const;

 private:
  Device device_;
  RowLoad load_;
};

}  // namespace tandem
