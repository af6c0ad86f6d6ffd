#include "nn/coded/backend.h"

#include "device/launch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

Kernel coded_kernel(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"nn/coded/gpu/codes.cl", like.dtype()}, name);
}

class GpuCodedBackend final : public CodedBackend {
  void expand(const Coding& coding, const Matrix& values, const Matrix& list, Index first, Index rows,
              const Matrix& out) const override {
    coded_kernel(out, "expand")(grid_of_items(out.size()), coding.columns, narrow(values.cols()), coding.offsets,
                                coding.unknowns, coding.inputs(), values, values.rows(), list, list.size(), first, rows,
                                out.size(), out);
  }

  void gather(const Coding& coding, const CodedBlock& block, const Matrix& weights,
              const Matrix& narrow_weights) const override {
    const Index parameters = weights.cols() / block.members;
    const Index rows = block.values.rows();
    const int coded = narrow(coding.coded.size());
    coded_kernel(weights, "narrow_block")(
        grid_of_items(std::max(narrow_weights.size(), block.codes.size())), coding.columns, narrow(block.values.cols()),
        coding.coded, coded, coding.inputs(), narrow(block.members), narrow(block.units), parameters,
        narrow_weights.cols() / block.members, weights, block.values, rows, narrow_weights, block.codes);
    coded_kernel(weights, "gather_addends")({block.addends.rows(), group_size}, coding.columns, coding.coded, coded,
                                            coding.offsets, coding.unknowns, coding.inputs(), narrow(block.units),
                                            parameters, weights, block.codes, rows, block.addends);
  }

  void scatter(const Coding& coding, const CodedBlock& block, const Matrix& narrow_parts, const Matrix& gradient,
               bool is_first) const override {
    const Index parameters = gradient.cols() / block.members;
    const int coded = narrow(coding.coded.size());
    coded_kernel(gradient, "widen_gradient")(grid_of_items(narrow_parts.cols()), coding.columns,
                                             narrow(block.values.cols()), coding.inputs(), narrow(block.members),
                                             narrow(block.units), parameters, narrow_parts.cols() / block.members,
                                             narrow_parts, narrow_parts.rows(), gradient, is_first);
    coded_kernel(gradient, "scatter_deltas")({block.addends.rows() * coded, group_size}, coding.columns, coding.coded,
                                             coded, coding.offsets, coding.unknowns, coding.inputs(),
                                             narrow(block.units), parameters, block.codes, block.addends,
                                             block.values.rows(), gradient, is_first);
  }
};

}  // namespace

const CodedBackend& gpu_coded_backend() {
  static const GpuCodedBackend backend;
  return backend;
}

}  // namespace tandem
