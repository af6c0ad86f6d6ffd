// The files of an export as C, and what they may replace.

#include <algorithm>
#include <fstream>
#include <list>

#include "core/fail.h"
#include "model/export.h"
#include "model/export/c_interface.h"
#include "tandem/core/internal/output_file.h"

namespace tandem {
namespace {

// Every later release must know its own files by this first line.
constexpr std::string_view ownership_line =
    "Written by Tandem, which replaces this file at each export. To keep your own changes, delete this line.";

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return is_letter(name[0]) ? name : "model_" + name;
}

// Whether there is anything at `path` but a plain file that starts with this line.
bool is_foreign(const std::filesystem::path& path, std::string_view line) {
  std::error_code absent;
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, absent))) return false;
  if (!std::filesystem::is_regular_file(path, absent)) return true;
  std::string start(line.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start != line;
}

}  // namespace

Exported write_c_files(const ModelState& model, const Signature& signature, const std::filesystem::path& path) {
  const std::string name = path.stem().string(), stem = as_identifier(name);
  Exported exported{{path}, {}};
  std::list<OutputFile> files;
  files.emplace_back(path).write(c_source(model, signature, stem));

  const auto add = [&](std::string_view ending, const std::string& first_line, const std::string& text) {
    const std::filesystem::path beside = path.parent_path() / fmt::format("{}{}", name, ending);
    if (is_foreign(beside, first_line)) {
      exported.cautions.push_back(
          fmt::format("{} is not Tandem's, so it is left as it is; to get Tandem's, move it away and export again",
                      beside.string()));
      return;
    }
    try {
      files.emplace_back(beside);
    } catch (const FileError& error) {
      exported.cautions.emplace_back(error.what());
      return;
    }
    files.back().write(first_line + "\n\n" + text);
    exported.files.push_back(beside);
  };
  if (!output_target(path).is_stream()) {
    add(".h", fmt::format("/* {} */", ownership_line), c_declarations(model, signature, stem));
    // NAME.f90 would compile to the same NAME.o as NAME.c.
    add("_module.f90", fmt::format("! {}", ownership_line), fortran_module(model, signature, stem));
  }
  // A full disk must not leave a new source beside an old header.
  for (OutputFile& file : files) file.sync();
  for (OutputFile& file : files) file.commit();
  return exported;
}

}  // namespace tandem
