#pragma once

#include "nn/coded/coding.h"
#include "nn/staged/staged_network.h"
#include "tandem/matrix/rows.h"

namespace tandem {

// The inputs or the targets of a network. They lie on its device if there is room, and otherwise stream from the host.
class HeldRows {
 public:
  // Shares `values` if they are already in the right place, and copies them otherwise.
  HeldRows(const Matrix& values, const Device& device);
  // Shares `values`, which are on the device already. If there is a coding, load() expands them.
  HeldRows(const Matrix& values, std::optional<Coding> coding, Device device);
  // Reads the source into the type and for the device of `like`. Whole numbers from 0 to 255 are held as bytes.
  HeldRows(const RowSource& values, const ImageShape& shape, const Matrix& like, const InputOptions& options);

  Index rows() const { return load_.values.rows(); }
  bool is_streamed() const { return load_.values.device() != device_; }
  const Matrix& values() const { return load_.values; }
  const std::optional<Coding>& coding() const { return coding_; }

  // The same rows, with other changes to the images.
  HeldRows with(const Augmentation& augmentation) const;
  void shift_only_along_x() { load_.shifts_y = false; }

  // Fills `out` with the rows that a range of `list` names, or with that range of rows if `list` is empty.
  void load(const Matrix& list, Index begin, Index end, const Matrix& out) const;
  void load(const Matrix& list, const StageChunk& chunk, const Matrix& out) const {
    load(list, chunk.begin, chunk.end, out);
  }

 private:
  Device device_;
  RowLoad load_;
  std::optional<Coding> coding_;
};

}  // namespace tandem
