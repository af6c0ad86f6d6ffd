#include "tandem/io/arrow.h"

#include <gmock/gmock.h>

#include <cerrno>
#include <cmath>

#include "io/fixtures.h"

namespace tandem {
namespace {

// An array whose buffers have no spare byte, so that a sanitizer sees any read beyond one.
struct HandmadeArray {
  std::string format;
  Index length = 0, offset = 0;
  std::vector<std::string> buffers = {""};  // An empty one is null.
  std::vector<HandmadeArray> children = {};
  std::vector<HandmadeArray> dictionary = {};
  std::string name = {};
};

// Gives its batches in order, and counts the structs that have not been released.
class HandmadeStream {
 public:
  explicit HandmadeStream(std::vector<HandmadeArray> batches, int last_code = 0)
      : batches_(std::move(batches)), last_code_(last_code) {}

  Table import() {
    ArrowArrayStream stream{};
    stream.get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
      HandmadeStream& own = *static_cast<HandmadeStream*>(self->private_data);
      own.lend(*out = *own.schema_of(own.batches_[0]));
      return 0;
    };
    stream.get_next = [](ArrowArrayStream* self, ArrowArray* out) {
      HandmadeStream& own = *static_cast<HandmadeStream*>(self->private_data);
      *out = {};
      if (own.next_ == own.batches_.size()) return own.last_code_;
      own.lend(*out = *own.array_of(own.batches_[own.next_++]));
      return 0;
    };
    stream.get_last_error = [](ArrowArrayStream*) { return "the source is gone"; };
    lend(stream);
    return table_from_arrow(&stream, "the frame");
  }

  int lent() const { return lent_; }

 private:
  template <class Struct>
  void lend(Struct& lent) {
    ++lent_;
    lent.private_data = this;
    lent.release = [](Struct* self) {
      --static_cast<HandmadeStream*>(self->private_data)->lent_;
      self->release = nullptr;
    };
  }

  template <class T>
  T* keep(std::vector<T> values) {
    const auto owner = std::make_shared<std::vector<T>>(values.begin(), values.end());
    kept_.push_back(owner);
    return owner->data();
  }

  ArrowSchema* schema_of(const HandmadeArray& array) {
    std::vector<ArrowSchema*> children(array.children.size());
    std::ranges::transform(array.children, children.begin(), [&](const auto& child) { return schema_of(child); });
    return keep<ArrowSchema>(
        {{array.format.c_str(), array.name.c_str(), nullptr, 0, std::ssize(children), keep(children),
          array.dictionary.empty() ? nullptr : schema_of(array.dictionary[0]), nullptr, nullptr}});
  }

  ArrowArray* array_of(const HandmadeArray& array) {
    std::vector<const void*> buffers(array.buffers.size());
    std::ranges::transform(array.buffers, buffers.begin(), [&](const std::string& bytes) {
      return bytes.empty() ? nullptr : keep(std::vector<char>(bytes.begin(), bytes.end()));
    });
    std::vector<ArrowArray*> children(array.children.size());
    std::ranges::transform(array.children, children.begin(), [&](const auto& child) { return array_of(child); });
    return keep<ArrowArray>(
        {{array.length, -1, array.offset, std::ssize(buffers), std::ssize(children), keep(buffers), keep(children),
          array.dictionary.empty() ? nullptr : array_of(array.dictionary[0]), nullptr, nullptr}});
  }

  std::vector<HandmadeArray> batches_;
  int last_code_;
  std::size_t next_ = 0;
  int lent_ = 0;
  std::vector<std::shared_ptr<void>> kept_;
};

// Two rows, after one that the struct skips and one that each field skips.
HandmadeArray handmade_batch() {
  const HandmadeArray words{"u", 2, 1, {"", raw_bytes<std::int32_t>({0, 1, 3, 6}), "-NAred"}};
  const HandmadeArray items{"s", 8, 1, {"", raw_bytes<std::int16_t>({0, 0, 0, 0, 0, 1, 2, 3, 4})}};
  const std::string views = std::string(32, '\0') + raw_bytes<std::int32_t>({3}) + "007" + std::string(9, '\0') +
                            raw_bytes<std::int32_t>({13}) + "thir" + raw_bytes<std::int32_t>({0, 2});
  return {"+s",
          2,
          1,
          {""},
          {{"g", 3, 1, {"\x07", raw_bytes<double>({0, 0, 1.5, 9})}, {}, {}, "x"},
           {"+w:2", 3, 1, {""}, {items}, {}, "v"},
           {"b", 3, 1, {"", "\x04"}, {}, {}, "ok"},
           {"tdD", 3, 1, {"", raw_bytes<std::int32_t>({0, 0, -1, 2})}, {}, {}, "day"},
           {"d:20,2", 3, 1, {"", raw_bytes<std::int64_t>({0, 0, 0, 0, -125, -1, 0, 1})}, {}, {}, "price"},
           {"c", 3, 1, {"", raw_bytes<std::int8_t>({9, 9, 1, 0})}, {}, {words}, "colour"},
           {"vu", 3, 1, {"", views, "--thirteen long", raw_bytes<std::int64_t>({15})}, {}, {}, "note"},
           {"+m", 3, 1, {}, {}, {}, "tags"}}};
}

std::vector<std::string> texts_in_row(const Table& table, Index row) {
  std::vector<std::string> texts(table.cols());
  for (Index col = 0; col < table.cols(); ++col) texts[col] = table.text(row, col);
  return texts;
}

TEST(Arrow, BatchesAreReadAtTheirOffsetsAndReleasedWithTheLastView) {
  using testing::ElementsAre;
  HandmadeStream stream({handmade_batch(), handmade_batch()});
  {
    const Table all = stream.import();
    EXPECT_EQ(stream.lent(), 2);
    EXPECT_THAT(all.names(), ElementsAre("x", "v_0", "v_1", "ok", "day", "price", "colour", "note", "tags"));
    const Table table = all.select_columns({0, 1, 2, 3, 4, 5, 6, 7});
    EXPECT_THAT(texts_in_row(table, 2), ElementsAre("1.5", "1", "2", "True", "1969-12-31", "-1.25", "red", "007"));
    EXPECT_THAT(texts_in_row(table, 3),
                ElementsAre("", "3", "4", "False", "1970-01-03", "184467440737095516.16", "NA", "thirteen long"));
    EXPECT_THAT(numbers_of(table.select_rows({3, 0}).select_columns({2, 3, 4, 5})),
                ElementsAre(4, 0, 172'800, 184467440737095516.16, 2, 1, -86'400, -1.25));
    EXPECT_EQ(table.select_columns({1, 3}).dtype(), Dtype::float32);
    EXPECT_TRUE(std::isnan(table.read_or_nan(0, 4).at(3, 0)));
    EXPECT_TRUE(throws<DtypeError>([&] { all.read(0, 1); }, "the frame, column 8 ('tags') holds maps"));
  }
  EXPECT_EQ(stream.lent(), 0);
}

TEST(Arrow, ColumnsComeBackAsTheyWentOut) {
  HandmadeStream source({handmade_batch()});
  const Table table = source.import().select_columns({0, 1, 3, 4, 6, 7});
  ArrowArrayStream stream;
  columns_to_arrow(read_columns(table), &stream);
  const Table back = table_from_arrow(&stream, "the copy");
  EXPECT_EQ(stream.release, nullptr);
  EXPECT_EQ(back.names(), table.names());
  for (const Index row : {0, 1}) EXPECT_EQ(texts_in_row(back, row), texts_in_row(table, row));
  for (Index col = 0; col < table.cols(); ++col) EXPECT_EQ(back.summarize()[col].type, table.summarize()[col].type);
}

TEST(Arrow, AFaultyStreamIsAnErrorAndIsReleased) {
  HandmadeStream failing({handmade_batch()}, EIO);
  EXPECT_TRUE(throws<DataError>([&] { failing.import(); }, "cannot read the frame: the source is gone"));
  EXPECT_EQ(failing.lent(), 0);

  HandmadeArray batch = handmade_batch();
  batch.children[5].buffers[1][2] = 2;
  HandmadeStream wrong_code({batch});
  EXPECT_TRUE(throws<DataError>([&] { wrong_code.import().text(0, 6); }, "('colour') does not have the layout"));
  batch.length = 3;
  HandmadeStream too_short({batch});
  EXPECT_TRUE(throws<DataError>([&] { too_short.import(); }, "('x') does not have the layout"));
  EXPECT_EQ(too_short.lent(), 0);
}

}  // namespace
}  // namespace tandem
