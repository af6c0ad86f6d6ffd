#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include "tandem/core/error.h"
#include "tandem/core/internal/numbers.h"

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's own name.
namespace CLI {
class App;
}

namespace tandem::cli {

// Parses an option's text into a variable. A list is separated by commas, and grows when its option is repeated.
inline void assign(std::string& to, const std::string& text) { to = text; }
inline void assign(std::filesystem::path& to, const std::string& text) { to = text; }

template <class Number>
  requires std::is_arithmetic_v<Number>
void assign(Number& to, const std::string& text) {
  std::optional<Number> number;
  if constexpr (std::is_integral_v<Number>) {
    number = parse_integer<Number>(text);
  } else {
    number = parse_number<Number>(text);
  }
  if (number) {
    to = *number;
    return;
  }
  const char* const whole = std::is_signed_v<Number> ? "a whole number" : "a whole number of 0 or more";
  throw OptionError("'" + text + "' is not " + (std::is_integral_v<Number> ? whole : "a number"));
}

template <class T>
void assign(std::optional<T>& to, const std::string& text) {
  assign(to.emplace(), text);
}

template <class T>
void assign(std::vector<T>& to, const std::string& text) {
  for (std::size_t start = 0, comma = 0; comma != std::string::npos; start = comma + 1) {
    comma = text.find(',', start);
    assign(to.emplace_back(), text.substr(start, comma - start));
  }
}

// The options that were given on the command line, each by its long name if it has one. Copies share one set.
class GivenOptions {
 public:
  void add(const std::string& names) { names_->insert(names.substr(names.rfind(',') + 1)); }
  bool has(const std::string& name) const { return names_->contains(name); }
  // Throws OptionError, with the option's name and then `reason`, if any of `names` was given.
  void refuse(const std::vector<std::string>& names, const std::string& reason) const;

 private:
  std::shared_ptr<std::set<std::string>> names_ = std::make_shared<std::set<std::string>>();
};

// Declares a command's arguments. It keeps CLI11, which is slow to compile, within one source file.
class Parser {
 public:
  static constexpr const char* first_section = "Options";
  using Take = std::function<void(const std::string&)>;

  explicit Parser(CLI::App& app, GivenOptions given = {}) : app_(app), given_(std::move(given)) {}

  // The set is filled in later, by parsing, so keep a copy.
  const GivenOptions& given() const { return given_; }
  // Declares a command within this one. `choose` is called if the command line names it.
  Parser subcommand(const std::string& name, const std::string& summary, const std::function<void()>& choose);

  // Lists the options that are declared next under this title in the help. Sections keep the order of their first use.
  void section(std::string title) { section_ = std::move(title); }
  // Moves options that are already declared into the help's first section, for those that most people need.
  void list_first(const std::vector<std::string>& names);
  void examples(const std::string& lines);

  void argument(const std::string& name, const std::string& help, std::filesystem::path& to, bool is_required = true);
  void arguments(const std::string& name, const std::string& help, std::vector<std::string>& to);
  void flag(const std::string& name, const std::string& help, bool& to);
  // `usage` is like "-o,--output FILE". `take` is called each time that the option is given.
  void option(const std::string& usage, const std::string& help, const Take& take);

  template <class T>
    requires(!std::is_invocable_v<T, std::string>)
  void option(const std::string& usage, const std::string& help, T& to) {
    option(usage, help, [&to](const std::string& text) { assign(to, text); });
  }

  template <class T, class Parse>
  void option(const std::string& usage, const std::string& help, T& to, Parse parse) {
    option(usage, help, [&to, parse](const std::string& text) { to = parse(text); });
  }

 private:
  CLI::App& app_;
  GivenOptions given_;
  std::string section_ = first_section;
};

// Has `declare` declare the commands, and parses the arguments, which chooses a command and sets its options. A request
// for help or the version chooses none, and is answered if `prints`. Bad usage is an OptionError.
void parse_command_line(const std::vector<std::string>& arguments, const std::function<void(Parser&)>& declare,
                        bool prints);

}  // namespace tandem::cli
