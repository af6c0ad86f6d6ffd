#include "io/formats/file_format.h"

#include "io/fixtures.h"
#include "io/formats/safetensors.h"

namespace tandem {
namespace {

using FileFormatTest = FileTest;

TEST_F(FileFormatTest, AnInputIsToldByItsFirstBytes) {
  write_safetensors(path("tensors"), {});
  const std::vector<std::pair<std::string, FileFormat>> samples = {
      {"", FileFormat::text},
      {"ply,x\n1,2\n", FileFormat::text},
      {"a,b,c,d,{\n", FileFormat::text},
      {"@relation x,y\n1,2\n", FileFormat::text},
      {"% a\n@RELATION x\n\n%\n@attribute a real\n", FileFormat::arff},
      {"1 3:0.5\n", FileFormat::libsvm},
      {"ply\ncomment x\nformat ascii 1.0\n", FileFormat::ascii_ply},
      {"ply\nformat binary_big_endian 1.0\n", FileFormat::binary_ply},
      {"[0000000000042]\n", FileFormat::nerv_chunks},
      {"\xef\xbb\xbf" + std::string("encog,BasicNetwork,"), FileFormat::encog_network},
      {npy_file("'<f4'", "(0,)", ""), FileFormat::npy},
      {idx_file(0x0e, {0}, ""), FileFormat::idx},
      {idx_file(0x0a, {0}, ""), FileFormat::text},
      {mat_file({}), FileFormat::mat},
      {gzipped("1\n"), FileFormat::gzip},
      {read_file(path("tensors")), FileFormat::safetensors},
  };
  for (const auto& [bytes, format] : samples) EXPECT_EQ(detect_format(bytes), format) << testing::PrintToString(bytes);
}

TEST_F(FileFormatTest, AnOutputIsToldByItsExtension) {
  EXPECT_EQ(format_by_extension("a.b/result"), FileFormat::text);
  EXPECT_EQ(format_by_extension("result.NPZ"), FileFormat::npz);
  EXPECT_EQ(format_by_extension("model.c"), FileFormat::c_source);
  EXPECT_EQ(format_by_extension("result.csv.gz"), FileFormat::gzip);
  EXPECT_EQ(format_by_extension("result.xlsx"), std::nullopt);
}

TEST_F(FileFormatTest, ATableMayStartWithTheWordThatEncogsNetworksDo) { EXPECT_EQ(table("encog,b\n1,2\n").rows(), 1); }

}  // namespace
}  // namespace tandem
