#include "tandem/matrix/rows.h"

#include <algorithm>

namespace tandem {

Matrix read_all(const RowSource& source, const Device& device) {
  if (device.is_cpu() || source.read(0, 0).device() == device) {
    const Matrix all = source.read(0, source.rows());
    return all.device() == device ? all : all.to(device);
  }
  // In blocks, so that a source that parses or converts never holds much of the host's memory.
  constexpr Index block_values = Index{1} << 26;
  const Index block = std::max<Index>(1, block_values / std::max<Index>(1, source.cols()));
  Matrix all(source.rows(), source.cols(), source.dtype(), device, "the data");
  for (Index begin = 0; begin < source.rows(); begin += block) {
    all.copy_from(source.read(begin, std::min(begin + block, source.rows())), {.at = begin});
  }
  return all;
}

}  // namespace tandem
