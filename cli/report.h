#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tandem/core/types.h"

namespace tandem::cli {

// What a command has to say, put together once and printed as text or as one JSON object.
class Report {
 public:
  // A number that text shows with a unit: 1.5 GiB.
  struct Bytes {
    std::size_t count = 0;
  };
  using List = std::vector<std::string>;
  using Value = std::variant<std::monostate, bool, Index, double, Bytes, std::string, List>;
  using Fields = std::vector<std::pair<std::string, Value>>;

  void add(std::string key, Value value);
  void add(std::string key, std::string_view text) { add(std::move(key), Value(std::string(text))); }
  void add(std::string key, const std::string& text) { add(std::move(key), Value(text)); }
  void add(std::string key, const char* text) { add(std::move(key), std::string_view(text)); }
  // Every row has the same keys.
  void add_table(std::string key, std::vector<Fields> rows) { table_ = {std::move(key), std::move(rows)}; }
  void add_notes(List sentences) { notes_ = {"notes", std::move(sentences)}; }

  std::string text() const;
  std::string json() const;

 private:
  Fields fields_;
  std::pair<std::string, std::vector<Fields>> table_;
  std::pair<std::string, List> notes_;
};

}  // namespace tandem::cli
