#include "tandem/cluster/internal/mpi_plugin.h"

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/shared_library.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

constexpr const char* plugin_name = "libtandem_mpi.so";

// The number in the first of the environment variables that is set.
std::optional<long> first_number_of(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (const char* value = std::getenv(name)) return parse_integer<long>(value).value_or(0);
  }
  return std::nullopt;
}

// The number of processes, if the launcher gives it.
std::optional<long> ranks_launched() {
  // Only the last variable is set in the child of a process that started Open MPI by itself.
  if (const auto size =
          first_number_of({"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "OMPI_APP_CTX_NUM_PROCS"})) {
    return size;
  }
  // Slurm's step may be that of another launcher's daemons. A batch script's own commands have no step.
  const char* const job = std::getenv("PMIX_NAMESPACE");
  if (job != nullptr && !std::string_view(job).starts_with("slurm.")) return std::nullopt;
  return first_number_of({"SLURM_STEP_NUM_TASKS"});
}

// Opens the plug-in with RTLD_GLOBAL, because MPI's own components look for MPI's symbols among the global ones.
SharedLibrary open_plugin(const std::string& chosen, bool is_needed) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&ranks_launched), &own);
  const std::filesystem::path beside = std::filesystem::path(own.dli_fname).replace_filename(plugin_name);
  const std::string path = !chosen.empty()  ? std::filesystem::absolute(chosen).string()
                           : exists(beside) ? beside.string()
                                            : plugin_name;
  if (const std::optional<SharedLibrary> plugin = SharedLibrary::open(path, RTLD_GLOBAL)) return *plugin;
  const std::string message = fmt::format(
      "cannot load the plug-in for MPI ({}). Build it with `tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o {} -` "
      "and set TANDEM_MPI to its path, or set TANDEM_MPI=off for each process to work alone",
      dlerror(), plugin_name);
  if (chosen.empty() && !is_needed) throw MissingPlugin(message);
  throw DeviceError(message);
}

class PluginTransport final : public Transport {
 public:
  explicit PluginTransport(const SharedLibrary& plugin)
      : exchange_(plugin.function<Exchange>("tandem_mpi_exchange")),
        finish_(plugin.function<void()>("tandem_mpi_finish")),
        abort_(plugin.function<void()>("tandem_mpi_abort")) {
    plugin.function<void(int*, int*)>("tandem_mpi_start")(&rank_, &size_);
  }
  PluginTransport(const PluginTransport&) = delete;
  PluginTransport& operator=(const PluginTransport&) = delete;
  ~PluginTransport() override { has_given_up_ ? abort_() : finish_(); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  bool exchange(std::span<const std::span<const std::byte>> sends, std::span<const std::span<std::byte>> receives,
                double timeout) override {
    std::vector<const void*> from;
    std::vector<void*> to;
    std::vector<std::size_t> send_bytes;
    std::vector<std::size_t> receive_bytes;
    for (int rank = 0; rank < size_; ++rank) {
      from.push_back(sends[rank].data());
      send_bytes.push_back(sends[rank].size());
      to.push_back(receives[rank].data());
      receive_bytes.push_back(receives[rank].size());
    }
    has_given_up_ = exchange_(size_, from.data(), send_bytes.data(), to.data(), receive_bytes.data(), timeout) == 0;
    return !has_given_up_;
  }

 private:
  using Exchange = int(int, const void* const*, const std::size_t*, void* const*, const std::size_t*, double);

  Exchange* exchange_;
  void (*finish_)();
  void (*abort_)();
  int rank_ = 0, size_ = 1;
  bool has_given_up_ = false;
};

}  // namespace

std::optional<std::shared_ptr<Transport>> launched_transport() {
  const char* const setting = std::getenv("TANDEM_MPI");
  const std::string chosen = setting != nullptr ? setting : "";
  const std::optional<long> size = ranks_launched();
  // Launchers such as prterun and jsrun give only the rank, and leave the size for MPI to find.
  const std::optional<long> rank = size ? std::nullopt : first_number_of({"PMIX_RANK", "PMI_RANK", "PALS_RANKID"});
  if (chosen == "off" || (!rank && size.value_or(0) < 1)) return std::nullopt;
  if (size == 1) return nullptr;

  auto transport = std::make_shared<PluginTransport>(open_plugin(chosen, rank.value_or(0) > 0));
  constexpr std::string_view remedy = "build the plug-in with the launcher's own MPI, or give srun its --mpi option";
  if (size && transport->size() != *size) {
    fail<DeviceError>("the launcher started {} processes, but MPI sees {}; {}", *size, transport->size(), remedy);
  }
  if (rank && transport->rank() != *rank) {
    fail<DeviceError>("the launcher started this process as rank {}, but MPI sees rank {} of {}; {}", *rank,
                      transport->rank(), transport->size(), remedy);
  }
  return transport;
}

std::string_view mpi_plugin_source() {
  return
#include "mpi_plugin_text.inc"
      ;
}

}  // namespace tandem
