#include "commands.h"
#include "shared_options.h"

namespace tandem::cli {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Parser& parser) override { console_.declare(parser); }

  void run() override {
    std::vector<Report::Fields> rows;
    for (const Device& device : devices()) {
      const DeviceInfo& info = device.info();
      rows.push_back({{"device", to_string(device)},
                      {"kind", std::string(to_string(info.kind))},
                      {"name", info.name},
                      {"gpu", info.is_gpu},
                      {"compute_units", Index{info.compute_units}},
                      {"clock_mhz", info.clock_mhz > 0 ? Report::Value(Index{info.clock_mhz}) : Report::Value()},
                      {"memory_bytes", Report::Bytes{info.memory_bytes}},
                      {"float64", info.float64}});
    }
    Report report;
    report.add_table("devices", std::move(rows));
    if (console_.json || !console_.quiet) report.add_notes(device_notes());
    console_.print(report);
  }

 private:
  Console console_;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace tandem::cli
