#include "io/result.h"
#include "io/result/typed_columns.h"
#include "tandem/io/arrow.h"
#include "tandem/io/internal/format_libraries.h"

namespace tandem {
namespace {

const FormatLibraries& libraries_to_write(const std::filesystem::path& path) {
  return libraries_for(parquet_format, "cannot write " + path.string() + ": a Parquet file");
}

class ParquetWriter final : public BlockWriter {
 public:
  ParquetWriter(const std::filesystem::path& path, std::vector<ResultPart> parts)
      : parts_(std::move(parts)), encoder_(libraries_to_write(path).parquet_encoder(path.string())), file_(path) {}

  void begin(std::span<const Matrix> block) override {
    columns_ = std::make_unique<TypedColumns>(parts_, block);
    add(columns_->gather(block, 0, 0));  // Even a result without rows has its types.
  }

  void append(std::span<const Matrix> block) override {
    const Index step = std::max<Index>(1, (1 << 20) / std::ssize(columns_->sources()));  // Bounds the copy in memory.
    for (Index begin = 0; begin < block[0].rows(); begin += step) {
      add(columns_->gather(block, begin, std::min(begin + step, block[0].rows())));
    }
  }

  OutputFile* finish() override {
    file_.write(encoder_->finish());
    return &file_;
  }

 private:
  void add(const std::vector<Column>& columns) {
    ArrowHandle<ArrowArrayStream> stream;
    columns_to_arrow(columns, stream.get());
    file_.write(encoder_->add(std::move(stream)));
  }

  std::vector<ResultPart> parts_;
  std::unique_ptr<ParquetEncoder> encoder_;
  OutputFile file_;
  std::unique_ptr<TypedColumns> columns_;
};

}  // namespace

void require_parquet_library(const std::filesystem::path& path) { libraries_to_write(path); }

std::unique_ptr<BlockWriter> create_parquet(const std::filesystem::path& path, std::vector<ResultPart> parts) {
  return std::make_unique<ParquetWriter>(path, std::move(parts));
}

}  // namespace tandem
