#include "nn/staged/normalization.h"

#include "device/launch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

class GpuNormalizationBackend final : public NormalizationBackend {
  // A team of convolve.cl takes this many places.
  Index parts(Index places) const override { return ceil_div(places, block_side); }

  void settle(const Normalization& own, Statistics statistics, double momentum, const Matrix& tallies,
              Index places) const override {
    kernel(own, "settle")({own.channels(), group_size}, narrow(own.channels()), statistics, momentum, least_variance,
                          tallies, narrow(tallies.rows()), static_cast<double>(places), own.parameters, own.running,
                          own.factors);
  }

  void apply(const Normalization& own, const Matrix& sums, const Matrix& values) const override {
    const Index runs = sums.size() / run_of(own);
    kernel(own, "normalize_sums")(grid_of_items(runs), narrow(own.channels()), own.factors, runs, sums, values);
  }

  void tally_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas,
                    const Matrix& tallies) const override {
    kernel(own, "tally_deltas")(grid_of_items(tallies.rows() * own.channels()), narrow(own.channels()), own.factors,
                                narrow(tallies.rows()), sums.size(), sums, deltas, tallies);
  }

  void settle_deltas(const Normalization& own, Statistics statistics, const Matrix& tallies,
                     Index places) const override {
    kernel(own, "settle_deltas")({own.channels(), group_size}, narrow(own.channels()), statistics, tallies,
                                 narrow(tallies.rows()), static_cast<double>(places), own.parameters, own.gradient,
                                 own.factors);
  }

  void apply_to_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas) const override {
    const Index runs = sums.size() / run_of(own);
    kernel(own, "normalize_deltas")(grid_of_items(runs), narrow(own.channels()), own.factors, runs, sums, deltas);
  }

  static Index run_of(const Normalization& own) { return own.channels() % 4 == 0 ? 4 : 1; }

  static Kernel kernel(const Normalization& own, const std::string& name) {
    Program program("nn/staged/gpu/normalization.cl", own.factors.dtype());
    program.define("ACTIVATION", own.activation).define("RUN", run_of(own));
    return gpu_of(own.factors.device()).kernel(program, name);
  }
};

}  // namespace

const NormalizationBackend& gpu_normalization_backend() {
  static const GpuNormalizationBackend backend;
  return backend;
}

}  // namespace tandem
