// The vertices of a PLY file. A text header lists elements and their properties, and their values follow in that order.

#include <array>

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

struct PlyProperty {
  std::string_view name;
  ElementType type;
  std::optional<ElementType> count_type;  // For a list.
};

struct PlyElement {
  std::string_view name;
  Index count = 0;
  std::vector<PlyProperty> properties;
};

// Colours, normals and the like are in other units than the positions, and would swamp a distance.
std::vector<Index> position_columns(const std::vector<std::string>& names) {
  std::vector<Index> columns;
  for (Index col = 0; col < std::ssize(names); ++col) {
    const auto is_named = [&](std::string_view axis) { return equal_ignoring_case(names[col], axis); };
    if (is_named("x") || is_named("y") || is_named("z")) columns.push_back(col);
  }
  return columns;
}

class PlyFile {
 public:
  explicit PlyFile(const Bytes& bytes) : bytes_(bytes), lines_(bytes.view) {
    lines_.next();
    while (take_header_line()) {
      if (lines_.end() > max_header_bytes) fail_for_long_header(bytes.source);
    }
    if (format_.empty()) fail<DataError>("{} is damaged: its PLY header has no format", bytes.source);
  }

  std::unique_ptr<TableStorage> vertices() {
    const auto vertex = std::ranges::find(elements_, "vertex", &PlyElement::name);
    if (vertex == elements_.end() || vertex->properties.empty()) fail<DataError>("{} has no vertices", bytes_.source);
    std::vector<std::string> names;
    for (const PlyProperty& property : vertex->properties) {
      if (property.count_type) {
        fail<DataError>("{}: the vertices' property {} is a list, not a column", bytes_.source,
                        in_quotes(property.name));
      }
      names.emplace_back(property.name);
    }
    const std::span<const PlyElement> earlier(elements_.begin(), vertex);
    std::unique_ptr<TableStorage> storage =
        format_ == "ascii" ? text_vertices(earlier, *vertex, names) : binary_vertices(earlier, *vertex);
    storage->format = fmt::format("PLY vertices, {}", format_);
    storage->default_features = position_columns(names);
    storage->names = std::move(names);
    return storage;
  }

 private:
  bool take_header_line() {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) fail<DataError>("{} is cut short: it ends within its header", bytes_.source);
    const std::vector<std::string_view> words = words_in(*line, 6);
    const std::string_view key = words.at(0);
    if (key == "end_header") return false;
    if (key == "comment" || key == "obj_info") return true;
    if (!is_utf8(*line)) fail_here();

    if (key == "format" && words.size() == 3) {
      format_ = words[1];
      if (format_ != "ascii" && format_ != "binary_little_endian" && format_ != "binary_big_endian") fail_here();
    } else if (key == "element" && words.size() == 3 && !format_.empty()) {
      elements_.push_back({words[1], parse_integer(words[2]).value_or(-1)});
      if (elements_.back().count < 0) fail_here();
    } else if (key == "property" && !elements_.empty() && words.size() == 3) {
      elements_.back().properties.push_back({words[2], type_named(words[1])});
    } else if (key == "property" && !elements_.empty() && words.size() == 5 && words[1] == "list") {
      elements_.back().properties.push_back({words[4], type_named(words[3]), type_named(words[2])});
    } else {
      fail_here();
    }
    if (!elements_.empty() && std::ssize(elements_.back().properties) > max_columns) fail_here();
    return true;
  }

  ElementType type_named(std::string_view name) const {
    static constexpr std::array<std::pair<std::string_view, ElementType>, 10> types = {{
        {"char", {'i', 1}},
        {"uchar", {'u', 1}},
        {"short", {'i', 2}},
        {"ushort", {'u', 2}},
        {"int", {'i', 4}},
        {"uint", {'u', 4}},
        {"int64", {'i', 8}},
        {"uint64", {'u', 8}},
        {"float", {'f', 4}},
        {"double", {'f', 8}},
    }};
    for (const auto& [old_name, type] : types) {
      if (name == old_name || name == type.name()) return {type.kind, type.size, format_ == "binary_big_endian"};
    }
    fail_here();
  }

  std::unique_ptr<TableStorage> text_vertices(std::span<const PlyElement> earlier, const PlyElement& vertex,
                                              const std::vector<std::string>& names) {
    const auto pass = [&](const PlyElement& element) {
      for (Index i = 0; i < element.count; ++i) {
        if (!lines_.next()) fail_short(element);
      }
      return lines_.end();
    };
    for (const PlyElement& element : earlier) pass(element);
    const std::size_t start = lines_.end();
    Bytes data = bytes_;
    data.view = data.view.substr(0, pass(vertex));
    if (&vertex == &elements_.back() && lines_.next()) fail_long(vertex);
    std::unique_ptr<TableStorage> storage = read_spaced_numbers(std::move(data), start, names);
    if (storage->rows != vertex.count) fail_short(vertex);
    return storage;
  }

  std::unique_ptr<TableStorage> binary_vertices(std::span<const PlyElement> earlier, const PlyElement& vertex) const {
    Bytes data = bytes_;
    // The first value may start with the byte of a line feed.
    const bool ends_with_return = bytes_.view[3] == '\r' && bytes_.view[4] != '\n';
    data.view.remove_prefix(ends_with_return ? std::min(lines_.start() + sizeof("end_header"), lines_.end())
                                             : lines_.end());
    for (const PlyElement& element : earlier) skip(element, data.view);
    std::string_view rest = data.view;
    skip(vertex, rest);
    if (&vertex == &elements_.back() && !without_spaces(rest).empty()) fail_long(vertex);

    ArrayLayout layout{vertex.count};
    for (const PlyProperty& property : vertex.properties) {
      layout.columns.push_back({property.type, layout.row_stride});
      layout.row_stride += property.type.size;
    }
    return store_array(std::move(data), std::move(layout));
  }

  void skip(const PlyElement& element, std::string_view& rest) const {
    const auto take = [&](double count, ElementType type) {
      if (!(count >= 0 && count * static_cast<double>(type.size) <= static_cast<double>(rest.size())))
        fail_short(element);
      return std::exchange(rest, rest.substr(static_cast<Index>(count) * type.size)).data();
    };
    const bool has_lists = std::ranges::any_of(
        element.properties, [](const PlyProperty& property) { return property.count_type.has_value(); });
    for (Index i = 0; i < (has_lists ? element.count : 1); ++i) {
      for (const auto& [name, type, count_type] : element.properties) {
        take(count_type ? number_at(take(1, *count_type), *count_type)
                        : static_cast<double>(has_lists ? 1 : element.count),
             type);
      }
    }
  }

  [[noreturn]] void fail_here() const {
    fail<DataError>("{}, line {}: {} makes no sense in a PLY header", bytes_.source, lines_.number(),
                    in_quotes(without_spaces(bytes_.view.substr(lines_.start(), lines_.end() - lines_.start()))));
  }
  [[noreturn]] void fail_short(const PlyElement& element) const {
    fail<DataError>("{} is cut short: its header calls for {} of {}", bytes_.source, element.count,
                    in_quotes(element.name));
  }
  [[noreturn]] void fail_long(const PlyElement& element) const {
    fail<DataError>("{} is too long: more follows the {} vertices that its header calls for", bytes_.source,
                    element.count);
  }

  const Bytes& bytes_;
  Lines lines_;
  std::string_view format_;
  std::vector<PlyElement> elements_;
};

}  // namespace

std::unique_ptr<TableStorage> read_ply(const Bytes& bytes) { return PlyFile(bytes).vertices(); }

}  // namespace tandem
