#include "commands/commands.h"
#include "options/shared_options.h"

namespace tandem::cli {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Parser& parser) override { console_.declare(parser); }

  void run() override {
    Report report;
    add_device_table(report, devices());
    if (console_.json || !console_.quiet) report.add_notes(device_notes());
    console_.print(report);
  }

 private:
  Console console_;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace tandem::cli
