#include "device/opencl/pointer_offsets.h"

#include <fmt/core.h>

#include <algorithm>

namespace tandem {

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

}  // namespace tandem
