#pragma once

#include "model/export/c_text.h"
#include "model/model.h"

namespace tandem {

// A model's networks as C. It ends in two static functions of the scaled inputs, which have the networks' dtype:
//   void STEM_networks(const REAL* inputs, double* outputs) gives the weighted mean of the networks' outputs.
//   void STEM_networks_jacobian(const REAL* inputs, double* jacobian) gives that mean's derivatives, as [output][input].
std::string c_networks(const ModelState& model, const CText& c);

}  // namespace tandem
