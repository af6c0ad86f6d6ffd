#pragma once

// A dense network on coded inputs, as a narrow network and addends.
//
// The narrow network is the same network with one input for each column, whose weights are zero for a column of codes.
// What those columns add to a unit's sum is its addend. For one column, with w the unit's weights for its categories:
//
//   addend = w[code] - w . offsets,  or  w . unknowns  for the code -1.
//
// So the gradient of w[j] is the sum of the unit's deltas over the rows with the code j, less offsets[j] times their
// sum over the known rows, plus unknowns[j] times their sum over the unknown rows.

#include "nn/coded/coding.h"

namespace tandem {

// A block of rows with its work space. A matrix of parameters has all the members, one after another.
struct CodedBlock {
  Index members, units;  // `units` counts those of one member's first layer.
  Matrix values;         // [row][column]
  Matrix codes;          // int32 [coded column][row]
  Matrix addends;        // [member][unit][row], as PassData takes them.
};

class CodedBackend {
 public:
  virtual ~CodedBackend() = default;

  // Writes the dense inputs of entries first ... first + rows - 1 of `list`, or of those rows if the list is empty.
  // Any further rows of `out` get zeros.
  virtual void expand(const Coding& coding, const Matrix& values, const Matrix& list, Index first, Index rows,
                      const Matrix& out) const = 0;

  // Writes the block's codes and addends, and the narrow network's weights.
  virtual void gather(const Coding& coding, const CodedBlock& block, const Matrix& weights,
                      const Matrix& narrow_weights) const = 0;
  // Takes the deltas that have replaced the addends, and the parts of the narrow network's gradient. Adds the block's
  // share to `gradient`, or overwrites it if `is_first`. The parts may be overwritten.
  virtual void scatter(const Coding& coding, const CodedBlock& block, const Matrix& narrow_parts,
                       const Matrix& gradient, bool is_first) const = 0;
};

const CodedBackend& cpu_coded_backend();
const CodedBackend& gpu_coded_backend();

inline const CodedBackend& coded_backend(const Device& device) {
  return device.is_cpu() ? cpu_coded_backend() : gpu_coded_backend();
}

}  // namespace tandem
