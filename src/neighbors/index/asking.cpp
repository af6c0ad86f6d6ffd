#include "neighbors/index/asking.h"

#include "core/mapped_file.h"
#include "device/device.h"
#include "distributed/collectives.h"
#include "neighbors/builder.h"
#include "neighbors/execute.h"

namespace tandem {
namespace {

class OwnRows final : public RowSource {
 public:
  OwnRows(SharedIndex index, bool is_on_demand) : index_(std::move(index)) {
    if (!is_on_demand) source_ = points_of(within_reach(*index_));
  }

  OwnRows(SharedIndex index, const std::vector<Index>& rows) : index_(std::move(index)), is_whole_(false) {
    const StoredRows stored(within_reach(*index_), RowRole::queries);
    const Matrix points(std::ssize(rows), stored.cols(), stored.dtype());
    for (Index at = 0; const Index row : rows) points.copy_from(stored.read(row, row + 1), {.at = at++});
    source_ = std::make_unique<MatrixSource>(points);
  }

  Index rows() const override { return is_whole_ ? index_->given_rows() : source_->rows(); }
  Index cols() const override { return index_->stored_cols(); }
  Dtype dtype() const override { return index_->dtype(); }
  Matrix read(Index begin, Index end) const override {
    std::call_once(first_read_, [&] {
      if (!source_) source_ = std::make_unique<StoredRows>(within_reach(*index_), RowRole::queries);
    });
    return source_->read(begin, end);
  }
  bool belongs_to(const IndexState& index) const { return &index == index_.get(); }
  bool is_whole() const { return is_whole_; }

 private:
  // The points stay on their device if a copy of them leaves it room to work.
  static std::unique_ptr<RowSource> points_of(const IndexState& index) {
    if (const auto& shard = index.shard) {
      return std::make_unique<MatrixSource>(together(shard->cluster, [&] {
        return return_to_givers(*shard, StoredRows(*shard->local, RowRole::queries).read(0, shard->local->rows));
      }));
    }
    const Device& device = index.device;
    if (!index.is_device_resident() ||
        index.trees[0].leaves.bytes() > std::min(available_memory(device) / 4, device.largest_allocation())) {
      return std::make_unique<StoredRows>(index, RowRole::queries);
    }
    const Matrix points(index.rows, index.stored_cols(), index.dtype(), device, "the rows as queries");
    search_backend(device).unpack(index.trees[0], {}, index.embedding.compares_directions(), points);
    index.require_unchanged();
    return std::make_unique<MatrixSource>(points);
  }

  SharedIndex index_;
  bool is_whole_ = true;
  mutable std::once_flag first_read_;
  mutable std::unique_ptr<RowSource> source_;
};

void check_queries(const IndexState& index, const RowSource& queries, const SearchOptions& options) {
  if (const Index cols = index.embedding.given_cols(); queries.cols() != cols) {
    fail<ShapeError>("the queries have {} columns but the reference points have {}", queries.cols(), cols);
  }
  if (queries.dtype() != index.dtype() && !(index.embedding.takes_either_dtype() && is_real(queries.dtype()))) {
    fail<DtypeError>("the queries are {} but the reference points are {}", to_string(queries.dtype()),
                     to_string(index.dtype()));
  }
  if (options.exclude_own_row && queries.rows() > index.given_rows()) {
    fail<ShapeError>("exclude_own_row: {} queries cannot be the {} reference rows", queries.rows(), index.given_rows());
  }
}

}  // namespace

void ask(const IndexState& index, const RowSource& queries, const SearchOptions& options,
         const std::optional<Workload>& workload, const std::function<void(const Asked&)>& body) {
  const auto* own = dynamic_cast<const OwnRows*>(&queries);
  const bool is_own = own != nullptr && own->belongs_to(index);
  const auto run = [&](const IndexState& used, const PrescaledRows& rows) {
    while_unchanged(
        [&] { used.require_unchanged(); },
        [&] { body({used, ScaledRows(rows, used.embedding, RowRole::queries), is_own && own->is_whole()}); });
  };
  const auto points_in = [&](const EmbeddedRows& embedded) {
    return is_own ? PrescaledRows{queries, index.embedding.exponent()} : PrescaledRows{embedded};
  };
  const auto run_in_scale = [&](const IndexState& placed) {
    const EmbeddedRows embedded(queries, placed.embedding, RowRole::queries,
                                placed.is_device_resident() ? placed.device : Device());
    const PrescaledRows rows = points_in(embedded);
    try {
      run(placed, rows);
    } catch (const OutOfScale&) {
      const SharedIndex rescaled = rescaled_for(placed, rows, options.progress);
      if (!rescaled) throw;
      run(*rescaled, rows);
    }
  };
  index.cluster().together([&] {
    if (!is_own) check_queries(index, queries, options);
    if (!index.placement || !workload) return run_in_scale(index);
    const EmbeddedRows embedded(queries, index.embedding, RowRole::queries);
    index.placement->run(*workload, queries, points_in(embedded), std::cref(run_in_scale));
  });
}

std::unique_ptr<RowSource> own_rows_of(SharedIndex index) { return std::make_unique<OwnRows>(std::move(index), false); }

std::unique_ptr<RowSource> own_rows_of(SharedIndex index, const std::vector<Index>& rows) {
  return std::make_unique<OwnRows>(std::move(index), rows);
}

void ask_about_own_rows(const IndexState& index, Index k, const ProgressCallback& progress,
                        const std::function<void(const Asked&)>& body) {
  const SharedIndex borrowed(SharedIndex(), &index);
  ask(index, OwnRows(borrowed, true), {.progress = progress}, Workload{Collector::nearest, k}, body);
}

void require_result_device(const IndexState& index, const Device& device, std::string_view what) {
  if (device.is_cpu() || std::ranges::count(index.device.members(), device) > 0) return;
  // The other ranks learn of the error in their own call of ask().
  index.cluster().together(
      [&] { fail<DeviceError>("{} on {} but the index is on {}", what, to_string(device), to_string(index.device)); });
}

}  // namespace tandem
