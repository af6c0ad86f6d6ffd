#include "output/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tandem/core/internal/printable.h"

namespace tandem::cli {
namespace {

using Json = nlohmann::ordered_json;

struct ToText {
  std::string operator()(std::monostate /*nothing*/) const { return "-"; }
  std::string operator()(bool value) const { return value ? "yes" : "no"; }
  std::string operator()(Index value) const { return std::to_string(value); }
  std::string operator()(double value) const { return fmt::format("{:.6g}", value); }
  std::string operator()(Report::Rough rough) const {
    return fmt::format("{:.{}g}", rough.value, rough.value < 999 ? 3 : 6);
  }
  std::string operator()(Report::Fine fine) const { return fmt::format("{:.9g}", fine.value); }
  std::string operator()(const Report::Time& time) const { return time.text; }
  std::string operator()(const Report::Figures& figures) const { return figures.words; }

  std::string operator()(Report::Bytes bytes) const {
    auto amount = static_cast<double>(bytes.count) / 1024;
    const char* prefix = "KMGTPE";
    for (auto rest = bytes.count >> 20; rest > 0; rest >>= 10, ++prefix) amount /= 1024;
    return fmt::format("{:.1f} {}iB", amount, *prefix);
  }

  // A file's text must not steer the terminal.
  std::string operator()(const std::string& text) const { return printable(text); }

  std::string operator()(const Report::List& items) const {
    const std::size_t shown = items.size() <= 30 ? items.size() : 10;
    std::string text;
    for (std::size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ", ") + (*this)(items[i]);
    if (shown < items.size()) text += fmt::format(", ..., {} ({} in all)", (*this)(items.back()), items.size());
    return text;
  }
};

struct ToJson {
  Json operator()(std::monostate /*nothing*/) const { return nullptr; }
  Json operator()(Report::Bytes bytes) const { return bytes.count; }
  Json operator()(Report::Rough rough) const { return rough.value; }
  Json operator()(Report::Fine fine) const { return fine.value; }
  Json operator()(const Report::Time& time) const { return time.seconds; }
  Json operator()(const Report::Figures& figures) const {
    Json object = Json::object();
    for (const auto& [key, value] : figures.values) object[key] = value;
    return object;
  }
  Json operator()(const auto& value) const { return value; }
};

std::string heading(std::string key) {
  key = printable(key);
  if (key.ends_with("_bytes")) key.erase(key.rfind('_'));
  std::ranges::replace(key, '_', ' ');
  return key;
}

std::size_t characters_in(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string aligned(const std::vector<Report::List>& lines) {
  std::vector<std::size_t> widths(lines.empty() ? 0 : lines[0].size());
  for (const Report::List& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], characters_in(line[i]));
  }
  std::string text;
  for (const Report::List& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i) {
      text += line[i] + std::string(widths[i] + 2 - characters_in(line[i]), ' ');
    }
    text += line.back() + '\n';
  }
  return text;
}

// A table as text: the headings, and then the rows.
std::vector<Report::List> cells_of(std::span<const Report::Fields> rows) {
  std::vector<Report::List> lines(rows.empty() ? 0 : rows.size() + 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const auto& [key, value] : rows[i]) {
      if (i == 0) lines[0].push_back(heading(key));
      lines[i + 1].push_back(std::visit(ToText(), value));
    }
  }
  return lines;
}

Json to_object(const Report::Fields& fields) {
  Json object = Json::object();
  for (const auto& [key, value] : fields) object[key] = std::visit(ToJson(), value);
  return object;
}

}  // namespace

void Report::add(std::string key, Value value) { fields_.emplace_back(std::move(key), std::move(value)); }

std::string Report::KeyedTable::full_caption() const {
  if (rows.size() <= most_shown) return caption;
  return fmt::format("{} (the first {} of {}; --json has them all)", caption, most_shown, rows.size());
}

std::string Report::text() const {
  std::string text;
  for (const std::string& line : opening_) text += printable(line) + '\n';
  if (!text.empty()) text += '\n';
  std::vector<List> lines;
  lines.reserve(fields_.size());
  for (const auto& [key, value] : fields_) lines.push_back({heading(key), std::visit(ToText(), value)});
  text += aligned(lines);

  for (const KeyedTable& table : tables_) {
    if (table.shown().empty()) continue;
    if (!text.empty()) text += '\n';
    if (!table.caption.empty()) text += table.full_caption() + '\n';
    text += aligned(cells_of(table.shown()));
  }
  if (!notes_.empty()) text += '\n';
  for (const std::string& note : notes_) text += printable(note) + '\n';
  return verdict().empty() ? text : text + '\n' + printable(verdict()) + '\n';
}

void Report::add_to(Page& page) const {
  Page::Facts facts;
  for (const auto& [key, value] : fields_) facts.emplace_back(heading(key), std::visit(ToText(), value));
  page.add_facts(facts);
  for (const KeyedTable& table : tables_) {
    if (!table.shown().empty() && !table.caption.empty()) page.add_paragraph(table.full_caption());
    page.add_table(cells_of(table.shown()));
  }
  for (const std::string& note : notes_) page.add_paragraph(note);
}

std::string Report::json(List earlier_notes) const {
  Json object = to_object(fields_);
  for (const KeyedTable& table : tables_) {
    Json& rows = object[table.key] = Json::array();
    for (const Fields& row : table.rows) rows.push_back(to_object(row));
  }
  if (!verdict().empty()) object.update({{"agrees", is_good()}, {"verdict", verdict()}});
  earlier_notes.insert(earlier_notes.end(), notes_.begin(), notes_.end());
  object["notes"] = earlier_notes;
  // A file's name need not be UTF-8.
  return printable_json(object.dump(-1, ' ', false, Json::error_handler_t::replace)) + '\n';
}

}  // namespace tandem::cli
