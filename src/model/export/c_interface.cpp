#include "model/export/c_interface.h"

#include <fmt/format.h>

#include "core/words.h"
#include "model/export/c_text.h"

namespace tandem {
namespace {

struct CParameter {
  std::string_view name;
  bool is_result = false;
  std::vector<Index> extents = {};  // Fortran's, so the first varies fastest. A scalar has none.
};

// One function or, without a name, the reason why some are absent.
struct CFunction {
  std::string comment;
  std::string_view name = {};
  std::vector<CParameter> parameters = {};
  bool returns_int = false;
  std::string_view real = "double";
};

std::vector<CFunction> c_functions(const ModelState& model, const Signature& signature) {
  const Preprocessor& preprocessor = model.preprocessor;
  const bool regresses = preprocessor.task == Task::regress;
  const CParameter inputs{"inputs", false, {preprocessor.inputs()}}, outputs{"outputs", true, {preprocessor.outputs()}};
  std::vector<CFunction> all = {{fmt::format("Takes the inputs in their own units, and gives {}.",
                                             regresses ? "the outputs in theirs" : "the probability of each label"),
                                 "predict_double",
                                 {inputs, outputs}}};
  if (signature.fits_float32()) {
    all.push_back(
        {"The same for floats, which hold about seven digits.", "predict", {inputs, outputs}, false, "float"});
  } else {
    all.push_back({"There is no function for floats, which have too few digits for these values."});
  }
  all.push_back(
      {fmt::format("Predicts, and gives the derivatives of {} by the inputs. They are 0 for a category.\n"
                   "That of output k by input i is jacobian[k * INPUTS + i] in C, and jacobian(i, k) in Fortran.",
                   !regresses && model.loss == Loss::squared ? "the labels' raw scores" : "the outputs"),
       "jacobian",
       {inputs, outputs, {"jacobian", true, {preprocessor.inputs(), preprocessor.outputs()}}}});
  if (model.domain) {
    all.push_back(
        {"Gives 0 if every input lies within its range in training, and otherwise the number of the first\n"
         "that does not, counted from 1.",
         "out_of_range",
         {inputs},
         true});
    all.push_back(
        {"Gives 1 if the inputs lie far from the training rows, and otherwise 0.", "outside", {inputs}, true});
  } else {
    all.push_back({"There is no check of the inputs, since the model does not know where its training rows lay."});
  }
  if (!model.error_bars.empty()) {
    all.push_back(
        {"Predicts, and gives intervals that hold the share `coverage` of new rows' targets, such as 0.9.\n"
         "Their ends are NaN unless the coverage is above 0 and below 1.",
         "interval",
         {inputs, {"coverage"}, outputs, {"low", true, outputs.extents}, {"high", true, outputs.extents}}});
  } else if (regresses) {
    all.push_back({fmt::format("There is no function for intervals. The model has no error bars, since\n{}.",
                               cause_and_remedy(model.uncalibrated))});
  }
  return all;
}

// The inputs and the outputs in order, numbered from `first`.
std::string listed_names(const Signature& signature, Index first) {
  std::string text;
  const auto add = [&](std::string_view kind, const std::vector<std::string>& names) {
    for (Index number = first; const std::string& name : names)
      text += fmt::format("{}{} {}: {}", text.empty() ? "" : "\n", kind, number++, c_literal(name));
  };
  add("Input", signature.input_names);
  add("Output", signature.output_names);
  return text;
}

std::string c_comment(std::string_view text) {
  return fmt::format("/* {} */\n", with_separator(split_at(text, '\n'), "\n * "));
}

std::string c_prototype(const CFunction& function, const std::string& stem) {
  std::vector<std::string> parameters;
  parameters.reserve(function.parameters.size());
  for (const auto& [name, is_result, extents] : function.parameters) {
    parameters.push_back(fmt::format("{}{}{} {}", is_result || extents.empty() ? "" : "const ", function.real,
                                     extents.empty() ? "" : "*", name));
  }
  return fmt::format("{} {}_{}({});\n", function.returns_int ? "int" : "void", stem, function.name,
                     with_separator(parameters, ", "));
}

constexpr std::string_view c_declarations_text = R"(#ifndef TANDEM_{stem}_H
#define TANDEM_{stem}_H

#ifdef __cplusplus
extern "C" {{
#endif

{names}enum {{ {stem}_INPUTS = {inputs}, {stem}_OUTPUTS = {outputs} }};
extern const char* const {stem}_input_names[{stem}_INPUTS];
extern const char* const {stem}_output_names[{stem}_OUTPUTS];
{ranges}{functions}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr std::string_view c_ranges_text = R"(
/* The inputs' extremes in training. */
extern const double {stem}_input_least[{stem}_INPUTS];
extern const double {stem}_input_greatest[{stem}_INPUTS];
)";

constexpr std::string_view fortran_module_text =
    R"(! Calls a network that Tandem exported. Link the C file of the same name too.
module {prefix}_module
  implicit none

{names}  integer, parameter :: {prefix}_inputs = {inputs}
  integer, parameter :: {prefix}_outputs = {outputs}

  interface
{functions}
  end interface
end module {prefix}_module
)";

constexpr std::string_view fortran_procedure_text = R"(    pure {kind} {name}({parameters}) &
        bind(C, name="{label}")
      use, intrinsic :: iso_c_binding
{declarations}    end {kind}
)";

// A name has at most 63 characters, which must leave room for "_predict_double". A line has at most 132.
constexpr std::size_t longest_fortran_prefix = 48, longest_fortran_text = 100;

std::string fortran_comment(std::string_view text, std::string_view indent) {
  return fmt::format("{}! {}\n", indent, with_separator(split_at(text, '\n'), fmt::format("\n{}! ", indent)));
}

std::string fortran_procedure(const CFunction& function, const std::string& stem, const std::string& prefix) {
  using fmt::arg;
  const std::string name = fmt::format("{}_{}", prefix, function.name);
  std::string label = fmt::format("{}_{}", stem, function.name);
  for (std::size_t at = longest_fortran_text; at < label.size(); at += longest_fortran_text) label.insert(at, "&\n&");
  std::vector<std::string_view> parameters;
  std::string declarations = function.returns_int ? fmt::format("      integer(c_int) :: {}\n", name) : "";
  for (const CParameter& parameter : function.parameters) {
    parameters.push_back(parameter.name);
    declarations +=
        parameter.extents.empty()
            ? fmt::format("      real(c_{}), value, intent(in) :: {}\n", function.real, parameter.name)
            : fmt::format("      real(c_{}), intent({}) :: {}({})\n", function.real, parameter.is_result ? "out" : "in",
                          parameter.name, with_separator(parameter.extents, ", "));
  }
  return fmt::format(fortran_procedure_text, arg("kind", function.returns_int ? "function" : "subroutine"),
                     arg("name", name), arg("parameters", with_separator(parameters, ", ")), arg("label", label),
                     arg("declarations", declarations));
}

}  // namespace

std::string c_declarations(const ModelState& model, const Signature& signature, const std::string& stem) {
  using fmt::arg;
  std::string functions;
  for (const CFunction& function : c_functions(model, signature))
    functions += '\n' + c_comment(function.comment) + (function.name.empty() ? "" : c_prototype(function, stem));
  return fmt::format(c_declarations_text, arg("stem", stem), arg("names", c_comment(listed_names(signature, 0))),
                     arg("inputs", model.preprocessor.inputs()), arg("outputs", model.preprocessor.outputs()),
                     arg("ranges", model.domain ? fmt::format(c_ranges_text, arg("stem", stem)) : ""),
                     arg("functions", functions));
}

std::string fortran_module(const ModelState& model, const Signature& signature, const std::string& stem) {
  using fmt::arg;
  const std::string prefix = stem.substr(0, longest_fortran_prefix);
  std::string functions;
  for (const CFunction& function : c_functions(model, signature)) {
    functions += '\n' + fortran_comment(function.comment, "    ") +
                 (function.name.empty() ? "" : fortran_procedure(function, stem, prefix));
  }
  return fmt::format(fortran_module_text, arg("prefix", prefix),
                     arg("names", fortran_comment(listed_names(signature, 1), "  ")),
                     arg("inputs", model.preprocessor.inputs()), arg("outputs", model.preprocessor.outputs()),
                     arg("functions", functions));
}

}  // namespace tandem
