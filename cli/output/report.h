#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tandem/core/types.h"
#include "tandem/report/internal/html.h"

namespace tandem::cli {

// What a command has to say, put together once and printed as text, as one JSON object or on a page.
class Report {
 public:
  // A number that text shows with a unit: 1.5 GiB.
  struct Bytes {
    std::size_t count = 0;
  };
  // A number that text shows with three digits.
  struct Rough {
    double value = 0;
  };
  // A number that text shows with nine digits.
  struct Fine {
    double value = 0;
  };
  // Seconds that text shows as a date or on a clock.
  struct Time {
    double seconds = 0;
    std::string text;
  };
  // Numbers that JSON has as an object, and that text gives in words.
  struct Figures {
    std::vector<std::pair<std::string, double>> values;
    std::string words;
  };
  using List = std::vector<std::string>;
  using Value = std::variant<std::monostate, bool, Index, double, Bytes, Rough, Fine, Time, Figures, std::string, List>;
  using Fields = std::vector<std::pair<std::string, Value>>;

  void add(std::string key, Value value);
  void add(std::string key, std::string_view text) { add(std::move(key), Value(std::string(text))); }
  void add(std::string key, const std::string& text) { add(std::move(key), Value(text)); }
  void add(std::string key, const char* text) { add(std::move(key), std::string_view(text)); }
  // Every row has the same keys. JSON has all rows, and text and pages have up to `most_shown`, under the caption.
  void add_table(std::string key, std::vector<Fields> rows, std::string caption = {},
                 std::size_t most_shown = SIZE_MAX) {
    tables_.push_back({std::move(key), std::move(rows), std::move(caption), most_shown});
  }
  // Lines that text opens with. They put into words what the fields and tables hold, so JSON and pages lack them.
  void open_with(List lines) { opening_ = std::move(lines); }
  void add_notes(List sentences) { notes_ = std::move(sentences); }
  // The verdict replaces any earlier one, and is printed last. JSON has it as `agrees` and `verdict`.
  void add_verdict(bool is_good, std::string sentence) { verdict_ = {is_good, std::move(sentence)}; }
  bool is_good() const { return verdict_.first; }
  const std::string& verdict() const { return verdict_.second; }

  std::string text() const;
  // The key `notes` has the `earlier_notes` that were printed on the way, and then the report's own.
  std::string json(List earlier_notes) const;
  // Adds all but the verdict to the page.
  void add_to(Page& page) const;

 private:
  struct KeyedTable {
    std::string key;
    std::vector<Fields> rows;
    std::string caption;
    std::size_t most_shown;

    std::span<const Fields> shown() const { return std::span(rows).first(std::min(rows.size(), most_shown)); }
    std::string full_caption() const;  // It also says how many rows are left out.
  };

  List opening_;
  Fields fields_;
  std::vector<KeyedTable> tables_;
  std::pair<bool, std::string> verdict_;
  List notes_;
};

}  // namespace tandem::cli
