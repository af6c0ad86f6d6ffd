#include <cstdio>

#include "commands.h"
#include "tandem/cluster/internal/mpi_plugin.h"

namespace tandem::cli {
namespace {

class MpiPluginCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.examples(
        "  tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o libtandem_mpi.so -\n"
        "  TANDEM_MPI=$PWD/libtandem_mpi.so mpirun -n 4 tandem neighbors points.npy -o graph.npz");
  }

  void run(Context& /*context*/) override {
    std::fwrite(mpi_plugin_source().data(), 1, mpi_plugin_source().size(), stdout);
  }
};

}  // namespace

std::unique_ptr<Command> mpi_plugin_command() { return std::make_unique<MpiPluginCommand>(); }

}  // namespace tandem::cli
