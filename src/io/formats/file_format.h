#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "io/bytes/bytes.h"
#include "tandem/core/types.h"

// The signatures and extensions that Tandem knows. An input is told by its first bytes, and an output by its name.

namespace tandem {

enum class FileFormat {
  text,  // Delimited text or a NERV matrix, which only the whole file can tell apart.
  libsvm,
  arff,
  ascii_ply,
  binary_ply,
  nerv_chunks,
  npy,
  npz,  // Any zip archive.
  idx,
  mat,
  fits,
  egb,
  gzip,
  safetensors,
  encog_network,
  parquet,  // As an output. library_format_of() recognises an input.
  onnx,
  c_source,
};

// The format of an input. Content that matches no signature is taken for text.
FileFormat detect_format(std::string_view first_bytes);
// The format that an output's extension asks for, in any letter case.
std::optional<FileFormat> format_by_extension(const std::filesystem::path& path);

// A NERV chunk starts with a line that holds its length in brackets. Gives nothing for any other line.
std::optional<Index> nerv_chunk_length(std::string_view line);
constexpr Index nerv_chunk_header_bytes = 16;

}  // namespace tandem
