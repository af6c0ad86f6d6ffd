#include "tandem/model/export.h"

#include "commands.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/io/internal/result.h"

namespace tandem::cli {
namespace {

class ExportCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("MODEL", "A model that `tandem train` saved, or one of Encog's networks", model_path_);
    parser.option("-o,--output FILE", "The result: .onnx, .c unless it takes images, or .eg for a plain network",
                  output_);
    declare_printing(parser, reports);
    parser.examples(
        "  tandem export redshift.tandem -o redshift.c\n"
        "  tandem export clothes.tandem -o clothes.onnx");
  }

  void run(Context& context) override {
    if (output_.empty() || output_ == "-") throw OptionError("say what to write, with -o FILE.c, FILE.onnx or FILE.eg");
    check_output(output_, {model_path_});
    const Model model = Model::load(model_path_);
    defer_interrupts();
    for (const std::string& caution : export_model(model, output_)) context.console.note(caution);

    Report report;
    report.add("output", output_.string());
    add_model(report, model, context.ranks);
    context.console.print_beside_table(report);
  }

 private:
  std::filesystem::path model_path_, output_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace tandem::cli
