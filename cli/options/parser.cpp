#include "options/parser.h"

#include <CLI/CLI.hpp>
#include <sstream>
#include <utility>

#include "tandem/core/version.h"

namespace tandem::cli {
namespace {

// An entry of the help: the term, and its description wrapped in a column beside it.
std::string help_entry(const std::string& term, const std::string& description) {
  constexpr std::size_t indent = 29;
  constexpr std::size_t width = 100;
  std::string lines;
  std::string line = "  " + term + " ";
  line.resize(std::max(line.size(), indent), ' ');
  std::istringstream words(description);
  for (std::string word; words >> word;) {
    if (line.size() + word.size() >= width) lines += std::exchange(line, std::string(indent, ' ')) + '\n';
    line += " " + word;
  }
  return lines + line + '\n';
}

// CLI11's own help would wrap no line, and put the examples after the last option.
std::string help_of(const CLI::App* app, const std::string& command, CLI::AppFormatMode /*mode*/) {
  const std::vector<const CLI::App*> commands = app->get_subcommands({});
  std::string usage = "Usage: " + command + (commands.empty() ? "" : " [COMMAND]");
  std::string arguments;
  for (const CLI::Option* argument : app->get_options(&CLI::Option::get_positional)) {
    usage += " " + argument->get_option_text();
    arguments += help_entry(argument->get_name(), argument->get_description());
  }
  std::string text = app->get_description() + "\n\n" + usage + " [OPTIONS]\n" + arguments;
  if (!app->get_footer().empty()) text += '\n' + app->get_footer() + '\n';
  for (const std::string& section : app->get_groups()) {
    text += '\n' + section + ":\n";
    for (const CLI::Option* option : app->get_options(&CLI::Option::nonpositional)) {
      if (option->get_group() != section) continue;
      text += help_entry(option->get_name(false, true) + " " + option->get_option_text(), option->get_description());
    }
  }
  if (!commands.empty()) text += "\nCommands:\n";
  for (const CLI::App* own : commands) text += help_entry(own->get_name(), own->get_description());
  return text;
}

}  // namespace

void GivenOptions::refuse(const std::vector<std::string>& names, const std::string& reason) const {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) { return has(name); });
  if (found != names.end()) throw OptionError(*found + " " + reason);
}

Parser Parser::subcommand(const std::string& name, const std::string& summary, const std::function<void()>& choose) {
  app_.require_subcommand(0, 1);
  return Parser(*app_.add_subcommand(name, summary)->callback(choose), given_);
}

void Parser::arguments(const std::string& name, const std::string& help, std::vector<std::string>& to) {
  app_.add_option(name, to, help)->option_text("[" + name + "...]");
}

void Parser::list_first(const std::vector<std::string>& names) {
  for (const std::string& name : names) app_.get_option(name)->group(first_section);
}

void Parser::examples(const std::string& lines) { app_.footer("Examples:\n" + lines); }

void Parser::argument(const std::string& name, const std::string& help, std::filesystem::path& to, bool is_required) {
  const auto take = [&to](const std::string& text) { to = text; };
  const std::string usage = is_required ? name : "[" + name + "]";
  app_.add_option_function<std::string>(name, take, help)->option_text(usage)->required(is_required);
}

void Parser::flag(const std::string& name, const std::string& help, bool& to) {
  const auto record_and_set = [name, &to, given = given_]() mutable {
    given.add(name);
    to = true;
  };
  app_.add_flag_callback(name, record_and_set, help)->group(section_);
}

void Parser::option(const std::string& usage, const std::string& help, const Take& take) {
  const std::string name = usage.substr(0, usage.find(' '));
  const auto take_all = [name, take, given = given_](const CLI::results_t& texts) mutable {
    given.add(name);
    try {
      for (const std::string& text : texts) take(text);
    } catch (const OptionError& error) {
      throw OptionError(name.substr(0, name.find(',')) + ": " + error.what());
    }
    return true;
  };
  app_.add_option(name, take_all, help)->option_text(usage.substr(name.size() + 1))->take_all()->group(section_);
}

void parse_command_line(const std::vector<std::string>& arguments, const std::function<void(Parser&)>& declare,
                        bool prints) {
  CLI::App app("Exact nearest neighbours, and neural networks with no learning rate to tune.", "tandem");
  app.formatter_fn(help_of);
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", "tandem " + std::string(version()), "Print the version");
  Parser parser(app);
  declare(parser);
  // This comes last, since a command inherits the footer that is set when it is declared.
  app.footer("`tandem COMMAND --help` gives a command's options, with examples.");

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    if (prints) app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) {
      throw OptionError(std::string(error.what()) + "; see `tandem " + app.get_subcommands()[0]->get_name() +
                        " --help`");
    }
  }
  if (!app.get_subcommands().empty()) return;
  std::string names;
  for (const CLI::App* command : app.get_subcommands({})) names += (names.empty() ? "" : ", ") + command->get_name();
  const std::string problem = arguments.empty() ? "a command is needed" : "'" + arguments[0] + "' is no command";
  throw OptionError(problem + "; choose from " + names + ", or see `tandem --help`");
}

}  // namespace tandem::cli
