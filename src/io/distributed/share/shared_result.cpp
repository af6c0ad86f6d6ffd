// A result that several ranks write.

#include "core/fail.h"
#include "core/files.h"
#include "distributed/collectives.h"
#include "io/result.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/share.h"

namespace tandem {
namespace {

// The first rank writes its own rows as they come. The others keep theirs until their turn.
class GatheringWriter final : public ResultWriter {
 public:
  GatheringWriter(std::unique_ptr<ResultWriter> file, Cluster cluster)
      : file_(std::move(file)), cluster_(std::move(cluster)) {}

  void write(Index /*first_row*/, std::span<const Matrix> parts) override {
    if (empty_parts_.empty()) {
      for (const Matrix& part : parts) empty_parts_.push_back(part.create(0));
    }
    if (file_) return append(parts);
    std::ranges::transform(parts, std::back_inserter(waiting_.emplace_back()), set_aside);
  }

  void commit() override {
    cluster_.together([&] {
      if (empty_parts_.empty()) fail<ShapeError>("ResultWriter::commit: every rank must write, if only no rows");
      const std::vector<std::size_t> blocks = gather_values(cluster_, waiting_.size());
      for (int rank = 1; rank < cluster_.size(); ++rank) {
        for (std::size_t block = 0; block < blocks[rank]; ++block) {
          send_to_first(rank == cluster_.rank() ? std::move(waiting_[block]) : empty_parts_);
        }
      }
      if (file_) file_->commit();
    });
  }

 private:
  // A large result waits in a scratch file.
  static Matrix set_aside(const Matrix& part) {
    if (part.bytes() < 1 << 20) return part.clone();
    const std::shared_ptr<void> memory = map_scratch_file({}, part.bytes());
    Matrix copy = Matrix::borrow(memory.get(), part.rows(), part.cols(), part.dtype(), memory);
    copy.copy_from(part);
    return copy;
  }

  void append(std::span<const Matrix> parts) {
    file_->write(written_, parts);
    written_ += parts[0].rows();
  }

  void send_to_first(std::vector<Matrix> parts) {
    std::vector<Index> counts(cluster_.size());
    counts[0] = parts[0].rows();
    const Route route(cluster_, counts);
    for (Matrix& part : parts) part = route.send(part);
    if (file_) append(parts);
  }

  std::unique_ptr<ResultWriter> file_;  // On the first rank.
  Cluster cluster_;
  Index written_ = 0;
  std::vector<Matrix> empty_parts_;  // Of each part's shape.
  std::vector<std::vector<Matrix>> waiting_;
};

}  // namespace

std::unique_ptr<ResultWriter> create_shared_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                   std::vector<ResultPart> parts, const Cluster& cluster) {
  if (const std::optional<std::filesystem::path> stale = file_past_ranks(path, cluster); stale && cluster.is_first()) {
    warn({Warning::Kind::data,
          fmt::format("{} is no part of this result: it is left from a job with more ranks; remove it",
                      stale->string())});
  }
  if (cluster.size() == 1) return create_result(path_for_rank(path, cluster), rows, std::move(parts));
  return together(cluster, [&]() -> std::unique_ptr<ResultWriter> {
    if (is_path_per_rank(path)) return create_own_result(path_for_rank(path, cluster), rows, std::move(parts), cluster);
    if (rows) rows = cluster.sum(*rows);
    return std::make_unique<GatheringWriter>(cluster.is_first() ? create_result(path, rows, std::move(parts)) : nullptr,
                                             cluster);
  });
}

}  // namespace tandem
