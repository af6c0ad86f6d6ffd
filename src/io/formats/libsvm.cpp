// LIBSVM's and SVMlight's text: "label [qid:N] index:value ... [# comment]" for each row.

#include <mutex>

#include "core/threads.h"
#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"

namespace tandem {
namespace {

// A file's rows, which are checked once and then parsed whenever they are read.
class LibsvmText {
 public:
  explicit LibsvmText(Bytes bytes) : bytes_(std::move(bytes)) {
    for (Lines lines(bytes_.view); const std::optional<std::string_view> line = lines.next();) {
      if (line->size() > max_line_bytes) fail_for_long_line(bytes_.source, lines.number());
      const std::string_view content = without_spaces(line->substr(0, line->find('#')));
      if (!content.empty()) rows_.push_back(content);
    }
    std::mutex mutex;
    parallel_blocks(rows(), 1024, [&](Index begin, Index end) {
      const auto [lowest, highest] = check(begin, end);
      const std::scoped_lock lock(mutex);
      lowest_ = std::min(lowest_, lowest);
      highest_ = std::max(highest_, highest);
    });
  }

  const Bytes& bytes() const { return bytes_; }
  Index rows() const { return std::ssize(rows_); }
  Index lowest_index() const { return lowest_; }
  Index highest_index() const { return highest_; }
  std::string locate(Index row) const {
    return fmt::format("line {}", line_number(bytes_.view, line_start(rows_[row].data() - bytes_.view.data())));
  }

  std::string_view label(Index row) const {
    std::string_view rest = rows_[row];
    return take_word(rest);
  }

  // The row's query id. Empty if it has none.
  std::string_view query(Index row) const {
    std::string_view rest = rows_[row];
    take_word(rest);
    const std::string_view word = take_word(rest);
    return word.starts_with("qid:") ? word.substr(4) : "";
  }

  // Calls take(index, text of the value).
  template <class Take>
  void for_each_pair(Index row, const Take& take) const {
    std::string_view rest = rows_[row];
    if (const std::string_view word = take_word(rest); !parse_number(word)) fail_at(row, word, "is not one label");
    for (std::string_view word; !(word = take_word(rest)).empty();) {
      if (word.starts_with("qid:")) continue;
      const std::size_t colon = word.find(':');
      const Index index = parse_integer(word.substr(0, colon)).value_or(-1);
      if (colon == std::string_view::npos || index < 0) fail_at(row, word, "is not INDEX:VALUE");
      if (index >= max_columns) fail_at(row, word, fmt::format("is past the limit of {} columns", max_columns));
      take(index, word.substr(colon + 1));
    }
  }

 private:
  std::size_t line_start(std::size_t offset) const { return bytes_.view.substr(0, offset).find_last_of("\r\n") + 1; }

  std::pair<Index, Index> check(Index begin, Index end) const {
    std::pair<Index, Index> range(max_columns, 0);
    std::vector<Index> indices;
    for (Index row = begin; row < end; ++row) {
      indices.clear();
      for_each_pair(row, [&](Index index, std::string_view value) {
        if (!parse_number(value) && (value.empty() || !means_missing(value))) {
          fail_at(row, fmt::format("{}:{}", index, value), "has no number for its value");
        }
        indices.push_back(index);
      });
      if (indices.empty()) continue;
      std::ranges::sort(indices);
      if (const auto repeated = std::ranges::adjacent_find(indices); repeated != indices.end()) {
        fail_at(row, std::to_string(*repeated), "is the index of two values");
      }
      range = {std::min(range.first, indices.front()), std::max(range.second, indices.back())};
    }
    return range;
  }

  [[noreturn]] void fail_at(Index row, std::string_view word, std::string_view fault) const {
    fail<DataError>("{}, {}: {} {} (read as LIBSVM text; if it is not, pass --delimiter space)", bytes_.source,
                    locate(row), in_quotes(word), fault);
  }

  Bytes bytes_;
  std::vector<std::string_view> rows_;
  Index lowest_ = max_columns, highest_ = 0;
};

class LibsvmPart : public TableStorage {
 public:
  explicit LibsvmPart(std::shared_ptr<const LibsvmText> text) : text_(std::move(text)) {
    track_mapping(text_->bytes());
    source = text_->bytes().source;
    rows = text_->rows();
    takes_encoding = true;
  }

  std::string locate(Index row) const override { return text_->locate(row); }

 protected:
  std::shared_ptr<const LibsvmText> text_;
};

// The labels, or the query ids.
class LibsvmColumn final : public LibsvmPart {
 public:
  using Cell = std::string_view (LibsvmText::*)(Index) const;

  LibsvmColumn(std::shared_ptr<const LibsvmText> text, Cell cell) : LibsvmPart(std::move(text)), cell_(cell) {
    format = "a column of LIBSVM text";
    cols = 1;
  }

  void read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const override {
    *values = parse_number((*text_.*cell_)(row)).value_or(not_a_number);
  }
  std::string read_text(Index row, Index /*col*/) const override { return std::string((*text_.*cell_)(row)); }

 private:
  Cell cell_;
};

class LibsvmFeatures final : public LibsvmPart {
 public:
  explicit LibsvmFeatures(std::shared_ptr<const LibsvmText> text) : LibsvmPart(std::move(text)) {
    count_from(text_->lowest_index() == 0 ? 0 : 1);
    cols = text_->highest_index() + 1 - base_;
    is_sparse = true;
  }

  void read_stored(Index row, const std::function<void(Index, double)>& take) const override {
    text_->for_each_pair(row, [&](Index index, std::string_view value) {
      // An index can be below the base only if a mapped file has changed.
      if (index >= base_ && index - base_ < cols) take(index - base_, parse_number(value).value_or(not_a_number));
    });
  }

  std::string read_text(Index row, Index col) const override {
    std::string_view found = "0";
    text_->for_each_pair(row, [&](Index index, std::string_view value) {
      if (index - base_ == col) found = value;
    });
    return std::string(found);
  }

  std::unique_ptr<TableStorage> resized(Index count, std::optional<Index> base) const override {
    auto other = std::make_unique<LibsvmFeatures>(*this);
    other->count_from(base.value_or(base_));
    other->cols = count;
    if (text_->lowest_index() < other->base_) {
      fail<DataError>("{} has the index 0, but the indices of the first file started from 1", source);
    }
    other->dropped_columns = std::max<Index>(0, text_->highest_index() + 1 - other->base_ - count);
    return other;
  }

 private:
  void count_from(Index base) {
    index_base = base_ = base;
    format = fmt::format("LIBSVM text, with indices from {}", base);
  }

  Index base_ = 1;
};

}  // namespace

NamedArrays open_libsvm(const Bytes& bytes) {
  const auto text = std::make_shared<const LibsvmText>(bytes);
  NamedArrays arrays{bytes.source, {"X", "y"}};
  if (text->rows() > 0 && !text->query(0).empty()) arrays.names.emplace_back("qid");
  arrays.read = [text](const std::string& name) -> std::unique_ptr<TableStorage> {
    if (name == "X") return std::make_unique<LibsvmFeatures>(text);
    return std::make_unique<LibsvmColumn>(text, name == "y" ? &LibsvmText::label : &LibsvmText::query);
  };
  return arrays;
}

}  // namespace tandem
