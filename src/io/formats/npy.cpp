// NumPy's format: a magic string, a version, and a Python dictionary that describes the bytes after it.

#include <algorithm>

#include "core/fail.h"
#include "core/words.h"
#include "io/bytes/text.h"
#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

// One field of a structured array, or the whole element of a plain one.
struct NpyField {
  std::string name;
  ElementType type;
  Index count = 1;
};

struct NpyHeader {
  std::vector<NpyField> fields;
  bool is_structured = false;
  bool is_fortran_order = false;
  std::vector<Index> shape;
};

// The unit in a type such as "<M8[ns]" or "<m8[15m]". Gives nothing for one that is unknown.
std::optional<TickUnit> tick_unit(std::string_view code) {
  if (!code.ends_with(']')) return TickUnit();
  std::string_view name = code.substr(code.find('[') + 1);
  name.remove_suffix(1);
  const Index count = parse_integer(take_digits(name)).value_or(1);
  if (count < 1 || count > INT32_MAX) return std::nullopt;
  // NumPy gives a duration's month the mean length of the calendar's.
  using Length = std::pair<std::string_view, Index>;
  for (const auto& [letter, months] : {Length{"Y", 12}, {"M", 1}}) {
    if (name == letter)
      return code[1] == 'M' ? TickUnit{.months = count * months} : TickUnit{.seconds = count * months * 2'629'746};
  }
  for (const auto& [letter, seconds] : {Length{"W", 604'800}, {"D", 86'400}, {"h", 3600}, {"m", 60}, {"s", 1}}) {
    if (name == letter) return TickUnit{.seconds = count * seconds};
  }
  for (Index per_second = 1; const std::string_view letters : {"ms", "us", "ns", "ps", "fs", "as"}) {
    per_second *= 1000;
    const bool divides = per_second % count == 0 && (per_second <= 1'000'000'000 || count == 1);
    if (name == letters && divides) return TickUnit{.per_second = per_second / count};
  }
  return std::nullopt;
}

// Reads the few Python literals that NumPy writes. Nothing is evaluated.
class NpyHeaderParser {
 public:
  NpyHeaderParser(std::string_view text, bool is_latin1, const Bytes& file)
      : rest_(text), is_latin1_(is_latin1), file_(file) {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_shape = false;
    sequence("{", "}", [&] {
      const std::string key = string();
      expect(":");
      if (key == "descr") {
        description(header);
      } else if (key == "fortran_order") {
        header.is_fortran_order = accept("True");
        if (!header.is_fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = sizes();
        has_shape = true;
      } else {
        fail_here();
      }
    });
    if (header.fields.empty() || !has_shape) fail_here();
    return header;
  }

 private:
  void description(NpyHeader& header) {
    header.fields.clear();
    header.is_structured = peek("[");
    if (header.is_structured) {
      add_fields(header.fields, "", 0);
    } else {
      header.fields.push_back({.type = element_type(/*may_be_padding=*/false)});
    }
  }

  // The fields of a field are called "outer.inner".
  void add_fields(std::vector<NpyField>& fields, const std::string& prefix, int depth) {
    if (depth > 32 || prefix.size() > 1024) fail_here();
    sequence("[", "]", [&] {
      expect("(");
      const std::string name = string();
      expect(",");
      if (peek("[")) {
        add_fields(fields, prefix + name + ".", depth + 1);
        if (peek(",")) fail<DtypeError>("{}: the field {} is an array of records", file_.source, in_quotes(name));
      } else {
        NpyField& field = fields.emplace_back(NpyField{prefix + name, element_type(/*may_be_padding=*/name.empty())});
        if (accept(",")) {
          for (const Index size : sizes()) field.count = claimed_product(field.count, size, file_);
        }
      }
      expect(")");
    });
  }

  ElementType element_type(bool may_be_padding) {
    const std::string code = string();
    if (code.size() >= 3 && std::string_view("<>|=").find(code[0]) != std::string_view::npos) {
      const Index size = std::max<Index>(0, parse_integer(code.substr(2, code.find('[') - 2)).value_or(0));
      const std::optional<TickUnit> unit = tick_unit(code);
      const ElementType type{code[1], claimed_product(size, code[1] == 'U' ? 4 : 1, file_), code[0] == '>',
                             unit.value_or(TickUnit())};
      if (unit && (type.is_supported() || (may_be_padding && type.kind == 'V'))) return type;
    }
    fail<DtypeError>("{} holds values of type {}; convert them to real numbers or text with astype()", file_.source,
                     in_quotes(code));
  }

  std::vector<Index> sizes() {
    constexpr std::size_t most_dimensions = 64;  // NumPy's own limit.
    std::vector<Index> values;
    sequence("(", ")", [&] {
      const std::size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
      const std::optional<Index> value = parse_integer(rest_.substr(0, digits));
      if (!value || values.size() == most_dimensions) fail_here();
      values.push_back(*value);
      rest_.remove_prefix(digits);
      accept("L");  // From Python 2.
    });
    return values;
  }

  std::string string() {
    if (!peek("'") && !peek("\"")) fail_here();
    const char quote = take();
    std::string text;
    for (char c = take(); c != quote; c = take()) {
      if (c == '\\' && (peek("\\") || peek("'"))) c = take();
      if (is_latin1_) {
        append_utf8(text, static_cast<unsigned char>(c));
      } else {
        text += c;
      }
    }
    if (!is_utf8(text)) fail_here();
    return text;
  }

  template <class Item>
  void sequence(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!peek(close)) expect(",");
    }
  }

  char take() {
    if (rest_.empty()) fail_here();
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }
  bool peek(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(token);
  }
  bool accept(std::string_view token) {
    if (!peek(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail_here();
  }
  [[noreturn]] void fail_here() const {
    fail<DataError>("{} is damaged: its header makes no sense at byte {}", file_.source,
                    rest_.data() - file_.view.data());
  }

  std::string_view rest_;
  bool is_latin1_;
  const Bytes& file_;
};

std::unique_ptr<TableStorage> store_records(Bytes data, const NpyHeader& header) {
  if (header.shape.size() != 1) {
    fail<ShapeError>("{} has records in {} dimensions; a table has them in one", data.source, header.shape.size());
  }
  ArrayLayout layout{.rows = header.shape[0]};
  std::vector<std::string> names;
  for (const NpyField& field : header.fields) {
    const Index end = claimed_product(1, layout.row_stride + claimed_product(field.count, field.type.size, data), data);
    if (field.type.kind != 'V') add_field(data, field.name, field.type, field.count, layout, names);
    layout.row_stride = end;
  }
  if (names.empty()) fail<ShapeError>("{} has no columns", data.source);
  require_length(data, claimed_product(layout.rows, layout.row_stride, data));

  std::unique_ptr<TableStorage> storage = store_array(std::move(data), std::move(layout));
  storage->names = std::move(names);
  storage->format = "records";
  return storage;
}

}  // namespace

std::unique_ptr<TableStorage> read_npy(Bytes bytes) {
  require_header(bytes, 12);
  const int version = static_cast<unsigned char>(bytes.view[6]);
  if (version < 1 || version > 3) fail<DataError>("{} has the unknown .npy version {}", bytes.source, version);
  const Index start = version == 1 ? 10 : 12;
  const auto length = static_cast<Index>(number_at(&bytes.view[8], {'u', start - 8}));
  if (length > max_header_bytes) fail_for_long_header(bytes.source);
  require_header(bytes, start + length);

  const NpyHeader header = NpyHeaderParser(bytes.view.substr(start, length), version < 3, bytes).parse();
  bytes.view.remove_prefix(start + length);
  std::unique_ptr<TableStorage> storage =
      header.is_structured
          ? store_records(std::move(bytes), header)
          : store_dense_array(std::move(bytes), header.fields[0].type, header.shape, header.is_fortran_order);
  storage->format = ".npy, " + storage->format;
  return storage;
}

}  // namespace tandem
