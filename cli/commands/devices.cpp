#include "commands.h"
#include "output/summaries.h"

namespace tandem::cli {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Parser& parser) override { declare_printing(parser, reports); }

  void run(Context& context) override {
    Report report;
    add_device_table(report, devices());
    if (reports.json || !reports.quiet) report.add_notes(device_notes());
    context.console.print(report);
  }
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace tandem::cli
