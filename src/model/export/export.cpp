#include "model/export.h"

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/formats/file_format.h"
#include "tandem/core/internal/output_file.h"

namespace tandem {
namespace {

FileFormat checked_format(const Model& model, const std::filesystem::path& path, const ExportOptions& options) {
  const std::optional<FileFormat> format = format_by_extension(path);
  if (format != FileFormat::c_source && format != FileFormat::onnx && format != FileFormat::encog_network) {
    fail<OptionError>("cannot export to {}: the name must end in .c, .onnx or .eg", path.string());
  }
  if (model.method() != Method::net)
    fail<DataError>("this model answers by its neighbours, and has no network to export");
  if (format != FileFormat::onnx && model.members().front().takes_images()) {
    fail<DataError>("a network with convolutions or pooling can be exported only as .onnx");
  }
  if (options.float64 && format != FileFormat::onnx)
    fail<OptionError>("float64 is a choice for .onnx; a .c file has a function for doubles, and .eg keeps every digit");
  if (options.float64 && (model.task() != Task::regress || model.members().front().takes_images()))
    fail<OptionError>("float64 is a choice for a regression on a table");
  if (format == FileFormat::encog_network) require_plain_for_encog(state_of(model));
  return *format;
}

Exported write_one_file(const std::filesystem::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
  return {{path}, {}};
}

}  // namespace

Exported export_files(const Model& model, const std::filesystem::path& path, const ExportOptions& options) {
  const FileFormat format = checked_format(model, path, options);
  const ModelState& state = state_of(model);
  Signature signature = signature_of(model);
  if (options.float64) signature.has_wide_inputs = signature.has_wide_network = signature.has_wide_outputs = true;
  Exported exported = format == FileFormat::c_source ? write_c_files(state, signature, path)
                      : format == FileFormat::onnx   ? write_one_file(path, onnx_bytes(state, signature))
                                                     : write_one_file(path, encog_text(state, signature));
  if (format != FileFormat::encog_network && !signature.fits_float32() && !options.float64) {
    exported.cautions.push_back(note_on_precision(state.preprocessor, signature, format == FileFormat::onnx));
  }
  if (const std::vector<std::string>& missing = model.features().missing_values; !missing.empty()) {
    exported.cautions.push_back(
        fmt::format("the exported network takes {} as it stands, not as a missing value", list_in_quotes(missing)));
  }
  return exported;
}

std::vector<std::string> export_model(const Model& model, const std::filesystem::path& path,
                                      const ExportOptions& options) {
  return export_files(model, path, options).cautions;
}

}  // namespace tandem
