#include "device/runtime/program.h"

#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>

#include "core/names.h"
#include "tandem/core/internal/output_file.h"

namespace tandem {
namespace {

namespace fs = std::filesystem;

// The compilers see no file system, so includes are resolved here, each once.
void append_with_includes(std::string_view path, std::set<std::string_view>& included, std::string& source) {
  if (!included.insert(path).second) return;
  const auto file = std::ranges::find(kernel_files(), path, &KernelFile::path);
  if (file == kernel_files().end()) fail<DeviceError>("there is no kernel file {}", path);

  constexpr std::string_view directive = "#include \"";
  source += fmt::format("#line 1 \"{}\"\n", path);
  std::string_view rest = file->text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (line.starts_with(directive)) {
      append_with_includes(line.substr(directive.size(), line.rfind('"') - directive.size()), included, source);
      source += fmt::format("#line {} \"{}\"\n", number + 1, path);
    } else {
      source += line;
    }
  }
}

// The folder for compiled kernels, or an empty path if there is to be no cache.
fs::path cache_folder() {
  if (const char* chosen = std::getenv("TANDEM_CACHE_DIR")) return chosen;
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches != 0) {
    return fs::path(caches) / "tandem";
  }
  if (const char* home = std::getenv("HOME")) return fs::path(home) / ".cache" / "tandem";
  return {};
}

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

// A cache entry holds the whole key, the binary and the binary's checksum, because drivers crash on damaged binaries.
std::optional<std::string> read_entry(const fs::path& path, std::string_view key) {
  constexpr std::size_t checksum_size = 8;
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view entry = file.view();
  if (entry.size() < key.size() + checksum_size || !entry.starts_with(key)) return std::nullopt;
  const std::string_view binary = entry.substr(key.size(), entry.size() - key.size() - checksum_size);
  if (!entry.ends_with(checksum_of(binary))) return std::nullopt;
  return std::string(binary);
}

void try_to_write_entry(const fs::path& path, const std::string& key, const std::string& binary) {
  try {
    fs::create_directories(path.parent_path());
    OutputFile file(path);
    file.write(key + binary + checksum_of(binary));
    file.commit();
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace

std::string_view dialect_name(Dtype dtype) {
  return Names<Dtype, 4>{"dtype", {"float", "double", "int", "i64"}}[dtype];
}

std::string Program::source() const {
  std::string text = definition("TD_ELEMENT", dialect_name(dtype)) +
                     definition("TD_FLOAT64", dtype == Dtype::float64 ? 1 : 0) +
                     definition("TD_GROUP_SIZE", group_size) + definition("TD_TEAM_SIZE", team_size) +
                     definition("TD_CUDA_TEAMS_PER_GROUP", cuda_teams_per_group) +
                     definition("BLOCK_SIDE", block_side) + definition("BLOCK_DEPTH", block_depth) +
                     definition("BLOCK_GROUP_SIZE", teams_per_block_group * team_size) + definitions;
  std::set<std::string_view> included;
  append_with_includes("device/dialect/prelude.cl", included, text);
  append_with_includes(file, included, text);
  return text;
}

std::string add_pointer_offsets(std::string_view source) {
  constexpr std::string_view kernel_start = "\nTD_KERNEL(";
  std::string result;
  for (std::size_t start = 0; (start = source.find(kernel_start)) != std::string_view::npos;) {
    const std::size_t body = source.find('{', start);
    const std::size_t open = source.rfind('(', body);
    const std::size_t close = source.rfind(')', body);
    result += source.substr(0, open + 1);

    std::string additions;
    for (std::size_t at = open + 1; at < close;) {
      const std::size_t end = std::min(source.find(',', at), close);
      const std::string_view parameter = source.substr(at, end - at);
      result += parameter;
      if (parameter.find("TD_GLOBAL") != std::string_view::npos) {
        const std::string_view name = parameter.substr(parameter.find_last_of(" *\n") + 1);
        result += fmt::format(", ulong {}_offset", name);
        additions += fmt::format(" {0} += {0}_offset / sizeof(*{0});", name);
      }
      if (end < close) result += ',';
      at = end + 1;
    }
    result += source.substr(close, body + 1 - close);
    result += additions;
    source.remove_prefix(body + 1);
  }
  return result += source;
}

void* load_program(Runtime& runtime, const std::string& source) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return runtime.load(runtime.compile(source));

  const std::string key = runtime.compiler_identity() + '\n' + source + '\0';
  const fs::path path = folder / fmt::format("{:016x}.kernel", std::hash<std::string>{}(key));
  if (const std::optional<std::string> cached = read_entry(path, key)) {
    try {
      return runtime.load(*cached);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a driver may refuse its old binary.
    }
  }
  const std::string binary = runtime.compile(source);
  try_to_write_entry(path, key, binary);
  return runtime.load(binary);
}

}  // namespace tandem
