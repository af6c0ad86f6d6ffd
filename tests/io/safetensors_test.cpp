#include "io/formats/safetensors.h"

#include <cstring>

#include "io/fixtures.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Safetensors : public FileTest {
 protected:
  std::string saved(const TensorFile& content) const {
    write_safetensors(path("saved"), content);
    return read_file(path("saved"));
  }
  TensorFile opened(std::string_view bytes) const { return read_safetensors(load_bytes(file("copy", bytes))); }

  const TensorFile small{{{"note", "größe \"x\"\n"}},
                         {{"a", Matrix(1, 3, std::vector<float>{1, 2, 3})},
                          {"b", Matrix(2, 1, std::vector<double>{0.1, 0.2})},
                          {"c", Matrix(0, 4, Dtype::int64)}}};
};

TEST_F(Safetensors, ContentComesBackUnchanged) {
  const TensorFile read = opened(saved(small));
  EXPECT_EQ(read.metadata, small.metadata);
  EXPECT_THAT(read.tensors.at("a").to_vector<float>(), ElementsAre(1, 2, 3));
  EXPECT_THAT(read.tensors.at("b").to_vector<double>(), ElementsAre(0.1, 0.2));
  EXPECT_EQ(read.tensors.at("c").cols(), 4);
  EXPECT_THAT(decode_list(encode_list({"a,b", "", "\""})), ElementsAre("a,b", "", "\""));
}

TEST_F(Safetensors, TheDataAreAlignedAndEndInTheChecksumOfAllBefore) {
  const std::string bytes = saved(small);
  std::size_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  EXPECT_EQ((8 + length) % 64, 0);
  EXPECT_THAT(bytes, HasSubstr(R"("checksums":{"data_offsets":[28,32],"dtype":"U32","shape":[1]})"));
  const auto sum =
      static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size() - 4));
  EXPECT_EQ(bytes.substr(8 + length),
            raw_bytes<double>({0.1, 0.2}) + raw_bytes<float>({1, 2, 3}) + raw_bytes<std::uint32_t>({sum}));
}

TEST_F(Safetensors, EveryChangedByteAndEveryCutIsNoticed) {
  const std::string bytes = saved(small);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    EXPECT_TRUE(throws<DataError>([&] { opened(changed); }, "copy")) << at;
    EXPECT_TRUE(throws<DataError>([&] { opened(bytes.substr(0, at)); }, "copy")) << at;
  }
  EXPECT_TRUE(throws<DataError>([&] { opened(bytes + " "); }, "is damaged"));
}

TEST_F(Safetensors, DamageIsTracedToItsBlock) {
  const Matrix large(700, 1000, std::vector<float>(700'000, 1));
  std::string bytes = saved({.tensors = {{"large", large}}});
  EXPECT_EQ(opened(bytes).tensors.at("large").at(699, 999), 1);
  bytes[1'500'000] ^= 1;
  EXPECT_TRUE(throws<DataError>([&] { opened(bytes); }, "bytes 1048576 to 2097152"));
}

TEST_F(Safetensors, ANewerVersionIsRefusedByName) {
  std::string bytes = saved(small);
  const std::string key = R"("format_version":")";
  bytes[bytes.find(key) + key.size()] = '9';
  EXPECT_TRUE(throws<DataError>([&] { opened(bytes); }, "has format version '9'"));
}

}  // namespace
}  // namespace tandem
