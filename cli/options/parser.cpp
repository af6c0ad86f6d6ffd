#include "options/parser.h"

#include <CLI/CLI.hpp>

#include "process/ranks.h"
#include "tandem/core/version.h"

namespace tandem::cli {
namespace {

CLI::Option* add_path(CLI::App& app, const std::string& name, const std::string& help, std::filesystem::path& to) {
  return app.add_option(
      name,
      [&to](const CLI::results_t& texts) {
        to = texts.front();
        return true;
      },
      help);
}

std::string quoted_for_shell(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

}  // namespace

void GivenOptions::refuse(const std::vector<std::string>& names, const std::string& reason) const {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) { return has(name); });
  if (found != names.end()) throw OptionError(*found + " " + reason);
}

Parser Parser::subcommand(const std::string& name, const std::string& summary, const std::function<void()>& choose) {
  app_.require_subcommand(0, 1);
  return {*app_.add_subcommand(name, summary)->group("Commands")->callback(choose), command_line_, given_};
}

void Parser::arguments(const std::string& name, const std::string& help, std::vector<std::string>& to) {
  app_.add_option(name, to, help)->type_name("");
}

void Parser::examples(const std::string& lines) { app_.footer("Examples:\n" + lines); }

void Parser::argument(const std::string& name, const std::string& help, std::filesystem::path& to) {
  add_path(app_, name, help, to)->required();
}

void Parser::optional_argument(const std::string& name, const std::string& help, std::filesystem::path& to) {
  add_path(app_, name, help, to);
}

void Parser::flag(const std::string& name, const std::string& help, const std::function<void()>& set) {
  const auto record_and_set = [name, set, given = given_]() mutable {
    given.add(name);
    set();
  };
  app_.add_flag_callback(name, record_and_set, help)->group(section_);
}

void Parser::option(const std::string& name, const std::string& value, const std::string& help, const Take& take) {
  const auto take_all = [name, take, given = given_](const CLI::results_t& texts) mutable {
    given.add(name);
    try {
      for (const std::string& text : texts) take(text);
    } catch (const OptionError& error) {
      throw OptionError(name.substr(0, name.find(',')) + ": " + error.what());
    }
    return true;
  };
  app_.add_option(name, take_all, help)->option_text(value)->take_all()->group(section_);
}

Command* parse_command_line(const std::vector<std::string>& arguments, const std::vector<NamedCommand>& commands) {
  CLI::App app("Exact nearest neighbours, and neural networks with no learning rate to tune.", "tandem");
  app.get_formatter()->column_width(32);
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", "tandem " + std::string(version()), "Print the version");
  app.require_subcommand(0, 1);
  std::string command_line = "tandem";
  for (const std::string& argument : arguments) command_line += " " + quoted_for_shell(argument);
  std::string names;
  for (const auto& [name, summary, command] : commands) {
    Parser parser(*app.add_subcommand(name, summary)->group("Commands"), command_line);
    command->declare(parser);
    names += (names.empty() ? "" : ", ") + name;
  }
  app.footer("`tandem COMMAND --help` gives a command's options, with examples.");

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    if (ranks().is_first()) app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) {
      throw OptionError(std::string(error.what()) + "; see `tandem " + app.get_subcommands()[0]->get_name() +
                        " --help`");
    }
  }
  for (const NamedCommand& named : commands) {
    if (app.got_subcommand(named.name)) return named.command.get();
  }
  const std::string problem = arguments.empty() ? "a command is needed" : "'" + arguments[0] + "' is no command";
  throw OptionError(problem + "; choose from " + names + ", or see `tandem --help`");
}

}  // namespace tandem::cli
