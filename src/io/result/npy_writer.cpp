// .npy, and .npz, which is a zip archive of .npy files.

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/threads.h"
#include "io/bytes/text.h"
#include "io/result.h"
#include "io/result/typed_columns.h"
#include "matrix/matrix.h"
#include "tandem/core/internal/output_file.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

namespace fs = std::filesystem;

// How one part's rows become bytes. Text is int64 if all of it is plain integers, and UTF-32 otherwise.
class PartEncoder {
 public:
  PartEncoder(const ResultPart& part, Index rows) : texts_(part.texts), has_headings_(!part.headings.empty()) {
    if (!texts_) return;
    if (!takes_delimiter(*texts_)) is_missing_ = missing_rows(*texts_);  // A text file's marks are copied.
    measure(*texts_, rows);
  }

  void begin(const Matrix& first_block) {
    cols_ = first_block.cols();
    if (is_unicode_) return;
    const Dtype dtype = first_block.dtype();
    type_ = fmt::format("<{}{}", is_real(dtype) ? 'f' : 'i', size_of(dtype));
    row_bytes_ = cols_ * static_cast<Index>(size_of(dtype));
  }

  const std::string& type() const { return type_; }
  Index row_bytes() const { return row_bytes_; }
  // The dimensions after the first.
  std::string row_shape() const { return cols_ == 1 && !has_headings_ ? "" : fmt::format("{},", cols_); }

  void encode(const Matrix& block, Index row, char* out) const {
    if (!texts_) {
      std::memcpy(out, host_bytes(block) + row * row_bytes_, row_bytes_);
      return;
    }
    const std::string text = text_at(*texts_, host_data<Index>(block)[row]);
    if (is_unicode_) {
      std::u32string codes = decode_utf8(text);
      codes.resize(row_bytes_ / 4);
      std::memcpy(out, codes.data(), row_bytes_);
    } else {
      const Index value = parse_integer(text).value_or(-1);  // Only row -1 has no text here.
      std::memcpy(out, &value, sizeof(value));
    }
  }

 private:
  std::string text_at(const Table& texts, Index row) const {
    return row < 0 || (!is_missing_.empty() && is_missing_[row] != 0) ? "" : texts.text(row, 0);
  }

  void measure(const Table& texts, Index rows) {
    Index longest = 1;
    Index longest_row = 0;
    double mean = 0;
    for (Index row = 0; row < texts.rows(); ++row) {
      const std::string text = text_at(texts, row);
      const std::optional<Index> integer = parse_integer(text);
      is_unicode_ |= !integer || std::to_string(*integer) != text;
      const Index length = std::ssize(decode_utf8(text));
      mean += static_cast<double>(length) / static_cast<double>(texts.rows());
      if (length > longest) std::tie(longest, longest_row) = std::pair(length, row);
    }
    if (!is_unicode_) return;
    type_ = fmt::format("<U{}", longest);
    row_bytes_ = 4 * longest;
    if (wastes_room(longest, mean, rows, 4)) {
      fail<DataError>("{}: the text has {} characters, and an array pads all its {} rows to that, taking {}; write CSV",
                      texts.locate(longest_row, 0), longest, rows, describe_bytes(rows * row_bytes_));
    }
  }

  std::optional<Table> texts_;
  std::vector<std::uint8_t> is_missing_;
  bool has_headings_;
  Index cols_ = 0;
  bool is_unicode_ = false;
  std::string type_;
  Index row_bytes_ = 0;
};

std::string python_string(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') literal += '\\';
    literal += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return literal + "'";
}

std::string npy_header(std::string_view description, std::string_view shape) {
  std::string dictionary = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}), }}", description, shape);
  // Version 3 allows UTF-8 and a long header; version 1 is read by more programs.
  const bool is_plain =
      dictionary.size() < 65000 && std::ranges::all_of(dictionary, [](char c) { return (c & 0x80) == 0; });
  const Index start = is_plain ? 10 : 12;
  dictionary.resize(round_up(start + std::ssize(dictionary) + 1, 64) - start - 1, ' ');
  dictionary += '\n';

  std::string header = "\x93NUMPY";
  header += {is_plain ? '\1' : '\3', '\0'};
  for (Index byte = 0; byte < start - 8; ++byte) header += static_cast<char>(dictionary.size() >> (8 * byte));
  return header + dictionary;
}

class NpyWriter final : public BlockWriter {
 public:
  NpyWriter(const fs::path& path, Index rows, std::vector<ResultPart> parts)
      : file_(path), rows_(rows), parts_(std::move(parts)) {
    for (const ResultPart& part : parts_) encoders_.emplace_back(part, rows);
  }

  void begin(std::span<const Matrix> block) override {
    std::string fields;
    for (std::size_t i = 0; i < block.size(); ++i) {
      PartEncoder& encoder = encoders_[i];
      encoder.begin(block[i]);
      row_bytes_ += encoder.row_bytes();
      fields += fmt::format("({}, '{}', ({})), ", python_string(parts_[i].name), encoder.type(), encoder.row_shape());
    }
    file_.write(block.size() == 1 ? npy_header(python_string(encoders_[0].type()),
                                               fmt::format("{},{}", rows_, encoders_[0].row_shape()))
                                  : npy_header("[" + fields + "]", fmt::format("{},", rows_)));
  }

  void append(std::span<const Matrix> block) override {
    if (block.size() == 1 && !parts_[0].texts) {
      file_.write({host_data<char>(block[0]), block[0].bytes()});
      return;
    }
    const Index step = 256 * rows_per_task(row_bytes_ / 4);  // Bounds the bytes in memory.
    for (Index first = 0; first < block[0].rows(); first += step) {
      file_.write(records(block, first, std::min(step, block[0].rows() - first)));
    }
  }

  OutputFile* finish() override { return &file_; }

  const fs::path& temporary_path() const { return file_.temporary_path(); }

 private:
  std::string records(std::span<const Matrix> block, Index first, Index count) const {
    std::string bytes(count * row_bytes_, '\0');
    parallel_blocks(count, rows_per_task(row_bytes_ / 4), [&](Index begin, Index end) {
      char* out = &bytes[begin * row_bytes_];
      for (Index row = begin; row < end; ++row) {
        for (std::size_t i = 0; i < block.size(); ++i) {
          encoders_[i].encode(block[i], first + row, out);
          out += encoders_[i].row_bytes();
        }
      }
    });
    return bytes;
  }

  OutputFile file_;
  Index rows_;
  std::vector<ResultPart> parts_;
  std::vector<PartEncoder> encoders_;
  Index row_bytes_ = 0;
};

// The parts arrive side by side but lie one after another, so each waits in a file that is never committed.
class NpzWriter final : public BlockWriter {
 public:
  NpzWriter(const fs::path& path, Index rows, const std::vector<ResultPart>& parts) : file_(path) {
    if (file_.temporary_path().empty()) fail_for_stream(path);
    for (const ResultPart& part : parts) {
      arrays_.push_back(std::make_unique<NpyWriter>(path, rows, std::vector{part}));
      members_.push_back({part.name + ".npy", arrays_.back()->temporary_path()});
    }
  }

  void begin(std::span<const Matrix> block) override {
    for (std::size_t i = 0; i < block.size(); ++i) arrays_[i]->begin(block.subspan(i, 1));
  }

  void append(std::span<const Matrix> block) override {
    for (std::size_t i = 0; i < block.size(); ++i) arrays_[i]->append(block.subspan(i, 1));
  }

  OutputFile* finish() override {
    write_zip(file_, members_);
    return &file_;
  }

 private:
  OutputFile file_;
  std::vector<std::unique_ptr<NpyWriter>> arrays_;
  std::vector<ZipMember> members_;
};

}  // namespace

std::unique_ptr<BlockWriter> create_npy(const fs::path& path, Index rows, std::vector<ResultPart> parts) {
  return std::make_unique<NpyWriter>(path, rows, std::move(parts));
}

std::unique_ptr<BlockWriter> create_npz(const fs::path& path, Index rows, const std::vector<ResultPart>& parts) {
  return std::make_unique<NpzWriter>(path, rows, parts);
}

}  // namespace tandem
