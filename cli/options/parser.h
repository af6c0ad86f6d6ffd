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

// From an option's text to a variable. A list is separated by commas, and grows when its option is repeated.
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

// The options that the command line has, each by its long name if it has one. Copies share them.
class GivenOptions {
 public:
  void add(const std::string& names) { names_->insert(names.substr(names.rfind(',') + 1)); }
  bool has(const std::string& name) const { return names_->contains(name); }
  // Throws OptionError, with the option's name and then `reason`, if one of these was given.
  void refuse(const std::vector<std::string>& names, const std::string& reason) const;

 private:
  std::shared_ptr<std::set<std::string>> names_ = std::make_shared<std::set<std::string>>();
};

// Declares a command's arguments. It keeps CLI11, which is slow to compile, within one source file.
class Parser {
 public:
  using Take = std::function<void(const std::string&)>;

  Parser(CLI::App& app, std::string command_line, GivenOptions given = {})
      : app_(app), command_line_(std::move(command_line)), given_(std::move(given)) {}

  // As a shell would take it.
  const std::string& command_line() const { return command_line_; }
  // It is filled in when the command line is parsed, so keep a copy.
  const GivenOptions& given() const { return given_; }
  // `choose` is called if it is given.
  Parser subcommand(const std::string& name, const std::string& summary, const std::function<void()>& choose);

  // Starts a section of the help.
  void section(std::string title) { section_ = std::move(title); }
  void examples(const std::string& lines);

  void argument(const std::string& name, const std::string& help, std::filesystem::path& to);
  void optional_argument(const std::string& name, const std::string& help, std::filesystem::path& to);
  void arguments(const std::string& name, const std::string& help, std::vector<std::string>& to);
  void flag(const std::string& name, const std::string& help, const std::function<void()>& set);
  void flag(const std::string& name, const std::string& help, bool& to) {
    flag(name, help, [&to] { to = true; });
  }
  // `take` is called each time that the option is given.
  void option(const std::string& name, const std::string& value, const std::string& help, const Take& take);

  template <class T>
    requires(!std::is_invocable_v<T, std::string>)
  void option(const std::string& name, const std::string& value, const std::string& help, T& to) {
    option(name, value, help, [&to](const std::string& text) { assign(to, text); });
  }

  template <class T, class Parse>
  void option(const std::string& name, const std::string& value, const std::string& help, T& to, Parse parse) {
    option(name, value, help, [&to, parse](const std::string& text) { to = parse(text); });
  }

 private:
  CLI::App& app_;
  std::string command_line_;
  GivenOptions given_;
  std::string section_ = "Options";
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Parser& parser) = 0;
  virtual void run() = 0;
  // Whether every rank takes part. Otherwise the first runs it alone.
  virtual bool is_shared() const { return false; }
  // Whether the run found that two devices disagree.
  virtual bool has_disagreed() const { return false; }
};

struct NamedCommand {
  std::string name;
  std::string summary;
  std::unique_ptr<Command> command;
};

// The command that the arguments choose, with its options set; or null once help or the version is printed.
// Bad usage is an OptionError.
Command* parse_command_line(const std::vector<std::string>& arguments, const std::vector<NamedCommand>& commands);

}  // namespace tandem::cli
