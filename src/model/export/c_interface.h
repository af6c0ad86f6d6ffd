#pragma once

#include "model/export/signature.h"

// What an exported C file offers, declared for those who call it. `stem` is an identifier, which starts every name.

namespace tandem {

// For C99 and C++, within an include guard.
std::string c_declarations(const ModelState& model, const Signature& signature, const std::string& stem);
// The module STEM_module, in Fortran 2003.
std::string fortran_module(const ModelState& model, const Signature& signature, const std::string& stem);

}  // namespace tandem
