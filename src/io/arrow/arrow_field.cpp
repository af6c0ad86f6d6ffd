#include "io/arrow/arrow_field.h"

#include <mutex>

#include "io/bytes/text.h"

namespace tandem {

// A dictionary's values, which are parsed once, when the first of them is read.
class ArrowDictionary {
 public:
  explicit ArrowDictionary(const ArrowValues& values) : values_(values) {}

  const ArrowValues& values() const { return values_; }

  const Cell& operator[](Index code) const {
    std::call_once(is_parsed_, [&] { parse(); });
    return cells_[code];
  }

 private:
  void parse() const {
    cells_.resize(values_.length());
    texts_.resize(values_.length());
    for (Index code = 0; code < values_.length(); ++code) {
      Cell& cell = cells_[code] = values_.cell(code);
      if (cell.text.empty()) cell.text = texts_[code] = values_.text(code);  // A category goes by its text.
    }
  }

  ArrowValues values_;
  mutable std::once_flag is_parsed_;
  mutable std::vector<Cell> cells_;
  mutable std::vector<std::string> texts_;
};

ArrowField::ArrowField(const ArrowSchema& schema, std::string place) : place_(std::move(place)) {
  const ArrowSchema* values = &schema;
  if (std::string_view format = schema.format; take_prefix(format, "+w:") && schema.n_children == 1) {
    list_size_ = parse_integer(format);
    require_layout(list_size_ >= 0);
    values = schema.children[0];
  }
  if (values->dictionary != nullptr) {
    codes_ = parse_arrow_type(values->format);
    require_layout(codes_ && codes_->is_integer());
    values = values->dictionary;
  }
  if (values->dictionary == nullptr) type_ = parse_arrow_type(values->format);
  format_ = list_size_ ? schema.format : values->format;
  if (!type_) list_size_.reset();
}

std::optional<ColumnType> ArrowField::column_type() const {
  if (!type_) return ColumnType::text;
  return codes_ ? ColumnType::category : type_->column_type();
}

void ArrowField::require_layout(bool is_sound) const {
  if (!is_sound) fail<DataError>("{} does not have the layout that Arrow gives its type", place_);
}

void ArrowField::append(const ArrowArray& array, const ArrowArray* parent) {
  const Index length = parent != nullptr ? parent->length : array.length;
  if (!type_ || length == 0) return;
  const Index skipped = parent != nullptr ? parent->offset : 0;
  require_layout(array.length >= skipped + length && array.n_children == (list_size_ ? 1 : 0));
  const ArrowArray& items = list_size_ ? *array.children[0] : array;
  const Index list_offset = list_size_ ? array.offset : 0;
  const ArrowType& stored = codes_ ? *codes_ : *type_;
  require_layout(items.length >= (list_offset + skipped + length) * list_size_.value_or(1) &&
                 items.n_buffers >= stored.least_buffers());

  const Index first_row = chunks_.empty() ? 0 : chunks_.back().end_row;
  Chunk chunk{first_row, first_row + length, skipped - first_row, list_offset, {stored, items}};
  if (parent != nullptr) chunk.parents = ArrowValidity(*parent);
  if (list_size_) chunk.lists = ArrowValidity(array);
  if (codes_) {
    require_layout(items.dictionary != nullptr && items.dictionary->n_buffers >= type_->least_buffers());
    const ArrowValues values(*type_, *items.dictionary);
    const bool is_shared = !chunks_.empty() && chunks_.back().dictionary->values().is_same(values);
    chunk.dictionary = is_shared ? chunks_.back().dictionary : std::make_shared<const ArrowDictionary>(values);
  }
  chunks_.push_back(std::move(chunk));
}

const ArrowField::Chunk& ArrowField::chunk_of(Index row) const {
  if (!type_) {
    fail<DtypeError>("{} holds {}, which Tandem does not read; convert it or leave it out", place_,
                     describe_arrow_format(format_));
  }
  return *std::ranges::upper_bound(chunks_, row, {}, &Chunk::end_row);
}

std::optional<Index> ArrowField::code_at(const Chunk& chunk, Index row, Index item) const {
  const Cell code = chunk.values.cell(position(chunk, row, item));
  if (code.kind == CellKind::null) return std::nullopt;
  require_layout(code.whole >= 0 && code.whole < chunk.dictionary->values().length());
  return code.whole;
}

Cell ArrowField::cell(Index row, Index item) const {
  const Chunk& chunk = chunk_of(row);
  if (chunk.lacks(row)) return {};
  if (!codes_) return chunk.values.cell(position(chunk, row, item));
  const std::optional<Index> code = code_at(chunk, row, item);
  return code ? (*chunk.dictionary)[*code] : Cell();
}

std::string ArrowField::text(Index row, Index item) const {
  const Chunk& chunk = chunk_of(row);
  if (chunk.lacks(row)) return "";
  if (!codes_) return chunk.values.text(position(chunk, row, item));
  const std::optional<Index> code = code_at(chunk, row, item);
  return code ? chunk.dictionary->values().text(*code) : "";
}

void ArrowField::read_numbers(const FileRows& rows, Index item, NumberBlock out, Index stride) const {
  std::visit(
      [&]<class T>(T* to) {
        for (Index done = 0; done < rows.count;) {
          // The next rows that lie in one chunk.
          const Chunk& chunk = chunk_of(rows[done]);
          FileRows run{nullptr, rows[done], std::min(rows.count - done, chunk.end_row - rows[done])};
          if (rows.list != nullptr) {
            const auto is_within = [&](Index row) { return row >= chunk.first_row && row < chunk.end_row; };
            run.list = rows.list + done;
            run.count = std::find_if_not(run.list, rows.list + rows.count, is_within) - run.list;
          }
          chunk.values.read_numbers(position(chunk, 0, item), list_size_.value_or(1), run, to, stride);
          const bool may_lack = codes_ || chunk.parents.has_nulls() || chunk.lists.has_nulls();
          for (Index i = 0; may_lack && i < run.count; ++i) {
            if (codes_ || chunk.lacks(run[i])) to[i * stride] = static_cast<T>(not_a_number);
          }
          done += run.count;
          if (done < rows.count) to += run.count * stride;
        }
      },
      out);
}

}  // namespace tandem
