#pragma once

#include "model/export/signature.h"
#include "tandem/model/internal/export.h"

// The content of each format's file. Every switch on an activation or a layer names all its cases and has no default,
// so that the compiler points to each exporter when one is added.

namespace tandem {

// `stem` is an identifier, which starts every name in the file.
std::string c_source(const ModelState& model, const Signature& signature, const std::string& stem);
// Writes NAME.c and, unless that is a stream, NAME.h and NAME_module.f90 beside it. A header or a module that Tandem did
// not write, or may not replace, is left as it is, with a caution.
Exported write_c_files(const ModelState& model, const Signature& signature, const std::filesystem::path& path);
std::string onnx_bytes(const ModelState& model, const Signature& signature);
// Throws DataError unless Encog's format can hold the model, as encog_text() needs.
void require_plain_for_encog(const ModelState& model);
std::string encog_text(const ModelState& model, const Signature& signature);

}  // namespace tandem
