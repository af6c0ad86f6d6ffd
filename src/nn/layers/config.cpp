// simpleNN's config files: lines of `name = value;`, where a value is a number or a list in brackets.

#include <cctype>
#include <cmath>
#include <map>

#include "core/fail.h"
#include "core/words.h"
#include "nn/layers.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

class SimpleNnConfig {
 public:
  SimpleNnConfig(std::string_view text, std::string_view source) : source_(source) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    Index number = 0;
    for (const std::string_view line : split_at(text, text.find('\n') == std::string_view::npos ? '\r' : '\n')) {
      ++number;
      read_line(line.substr(0, line.find_first_of("%#")), number);
    }
  }

  // Reads exactly `count` whole numbers of at least `least`. A file may leave out a list that is empty.
  std::vector<Index> list(const std::string& name, Index count, Index least = 1) const {
    const auto found = entries_.find(name);
    if (found == entries_.end() && count == 0) return {};
    if (found == entries_.end()) fail<DataError>("{} does not give {}", source_, name);
    const auto& [value, line] = found->second;
    std::string inner(value.starts_with('[') && value.ends_with(']') ? value.substr(1, value.size() - 2) : value);
    std::ranges::replace_if(inner, [](char letter) { return letter == ',' || letter == ';' || letter == '\t'; }, ' ');
    std::vector<Index> numbers;
    for (const std::string_view word : split_at(inner, ' ')) {
      if (word.empty()) continue;
      const double parsed = parse_number(word).value_or(NAN);
      if (parsed != std::floor(parsed) || parsed < static_cast<double>(least) || parsed > 1e9) {
        fail<DataError>("{}, line {}: {} must hold whole numbers of at least {}", source_, line, name, least);
      }
      numbers.push_back(static_cast<Index>(parsed));
    }
    if (std::ssize(numbers) != count) {
      fail<DataError>("{}, line {}: {} must have {} entr{}, but has {}", source_, line, name, count,
                      count == 1 ? "y" : "ies", numbers.size());
    }
    return numbers;
  }

  Index number(const std::string& name, Index least = 1) const { return list(name, 1, least)[0]; }

  void require_total(Index layers) const {
    if (!entries_.contains("L") || number("L") == layers) return;
    fail<DataError>("{}, line {}: L must be LC + LF, which is {}", source_, entries_.at("L").second, layers);
  }

 private:
  // A semicolon outside brackets ends an assignment.
  void read_line(std::string_view line, Index number) {
    for (line = without_spaces(line); !line.empty();) {
      std::size_t end = 0;
      for (bool is_inside = false; end < line.size() && (is_inside || line[end] != ';'); ++end) {
        is_inside = line[end] == '[' || (is_inside && line[end] != ']');
      }
      const std::vector<std::string_view> sides = split_at(line.substr(0, end), '=');
      const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
      if (sides.size() == 2 && !sides[0].empty() && std::ranges::all_of(sides[0], is_in_name)) {
        entries_[std::string(sides[0])] = {sides[1], number};
      } else if (end > 0) {
        fail<DataError>("{}, line {}: expected 'name = value;'", source_, number);
      }
      line = without_spaces(line.substr(std::min(end + 1, line.size())));
    }
  }

  std::string_view source_;
  std::map<std::string, std::pair<std::string_view, Index>> entries_;  // Each value with its line number.
};

}  // namespace

NetworkDescription parse_network_config(std::string_view text, std::string_view source) {
  const SimpleNnConfig config(text, source);
  const Index convolutions = config.number("LC", 0);
  const std::vector<Index> units = config.list("full_neurons", config.number("LF"));
  config.require_total(convolutions + std::ssize(units));
  const std::vector<Index> channels = config.list("ch_input", convolutions + 1);
  const std::vector<Index> kernels = config.list("wd_filter", convolutions);
  const std::vector<Index> strides = config.list("strides", convolutions);
  const std::vector<Index> pads = config.list("wd_pad_added", convolutions, 0);
  const std::vector<Index> pools = config.list("wd_subimage_pool", convolutions);

  NetworkDescription network{"", {config.number("ht_input"), config.number("wd_input"), channels[0]}};
  for (Index i = 0; i < convolutions; ++i) {
    network.text +=
        fmt::format("conv({},kernel={},stride={},pad={}) relu ", channels[i + 1], kernels[i], strides[i], pads[i]);
    if (pools[i] > 1) network.text += fmt::format("maxpool({}) ", pools[i]);
  }
  for (std::size_t i = 0; i < units.size(); ++i) {
    network.text += fmt::format("dense({}){}", units[i], i + 1 < units.size() ? " relu " : "");
  }
  try {
    parse_layers(network.text, network.input);
  } catch (const Error& error) {
    fail<DataError>("{}: {}", source, error.what());
  }
  return network;
}

}  // namespace tandem
