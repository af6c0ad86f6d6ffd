#include "tandem/model/internal/export.h"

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
    parser.option("-o,--output FILE",
                  "The result: .onnx, .eg for a plain network or, unless it takes images, .c with a header and a "
                  "Fortran module beside it",
                  output_);
    parser.flag("--float64", "Let an ONNX model take and give float64, for all the digits of a surrogate",
                options_.float64);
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
    const Exported exported = export_files(model, output_, options_);
    for (const std::string& caution : exported.cautions) context.console.note(caution);

    Report report;
    report.add("output", output_.string());
    report.add("files", Report::List(exported.files.begin(), exported.files.end()));
    add_model(report, model, context.ranks);
    context.console.print_beside_table(report);
  }

 private:
  std::filesystem::path model_path_, output_;
  ExportOptions options_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace tandem::cli
