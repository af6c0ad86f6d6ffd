#include "neighbors/block_search.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "device/gpu.h"
#include "device/profiled.h"
#include "matrix/access.h"

namespace tandem {
namespace {

Neighbors slice(const Neighbors& found, Index begin, Index end) {
  return {found.indices.slice(begin, end), found.distances.slice(begin, end)};
}

class BlockSearch {
 public:
  BlockSearch(const Tree& tree, const RowSource& queries, Index k, const SearchOptions& options,
              Destination destination)
      : tree_(tree),
        device_(tree.leaves.device()),
        queries_(queries),
        k_(k),
        options_(options),
        destination_(std::move(destination)),
        is_in_place_(destination_.sink == nullptr && destination_.whole.indices.device() == device_),
        capacity_(largest_block()) {
    if (destination_.sink != nullptr) for_sink_ = allocate_neighbors(capacity_, k_, queries_.dtype(), Device());
    if (is_in_place_ || device_.is_cpu()) return;
    for (Slot& slot : slots_) {
      slot.queries = Matrix(capacity_, tree_.cols, queries_.dtype(), device_, "a block of queries");
      slot.found = allocate_neighbors(capacity_, k_, queries_.dtype(), device_);
      slot.searched = gpu_of(device_).mark();
    }
  }

  void run() {
    // Small blocks lose some locality, so they are only for someone who is watching.
    constexpr double seconds_per_report = 0.4;
    Index block = options_.progress ? std::min<Index>(capacity_, device_.is_cpu() ? 256 : 65536) : capacity_;
    Index begin = 0;
    do {
      const Stopwatch watch;
      const Index end = std::min(queries_.rows(), begin + block);
      const Matrix rows = queries_.read(begin, end);
      require_searchable(rows, begin, "the queries");
      if (slots_[0].searched) {
        search_with_transfers(rows, begin);
      } else {
        search(rows.device() == device_ ? rows : rows.to(device_), result_rows(begin, end), begin);
        deliver(begin, end);
      }
      if (options_.progress && is_in_place_) device_.synchronize();
      const double growth = std::clamp(seconds_per_report / watch.seconds(), 1.0, 16.0);
      block = std::min(capacity_, static_cast<Index>(growth * static_cast<double>(block)));
      begin = end;
    } while (begin < queries_.rows());
    if (slots_[0].searched) collect(slots_[1]);
  }

 private:
  struct Slot {
    Matrix queries;
    Neighbors found;
    Event searched;
    Index begin = 0, end = -1;  // The queries whose results are waiting, if end >= begin.
  };

  // If not even one query fits, the allocation for it reports how much is missing.
  Index largest_block() const {
    const std::size_t real = size_of(queries_.dtype());
    const std::size_t per_query = tree_.cols * real + k_ * (real + sizeof(Index));
    std::size_t count = available_memory(device_) / (work_bytes_per_query + (is_in_place_ ? 0 : 2 * per_query));
    if (is_in_place_) {
      count = std::min({count, device_.largest_allocation() / work_bytes_per_query, std::size_t{1} << 24});
    } else {
      constexpr std::size_t enough_bytes = 192 << 20;  // More would only delay the first overlap.
      count = std::min(count, std::min(enough_bytes, device_.largest_allocation()) / per_query);
    }
    return std::min(queries_.rows(), std::max<Index>(1, static_cast<Index>(count)));
  }

  Neighbors result_rows(Index begin, Index end) const {
    return destination_.sink != nullptr ? slice(for_sink_, 0, end - begin) : slice(destination_.whole, begin, end);
  }

  void search(const Matrix& queries, const Neighbors& found, Index first_row) const {
    if (queries.empty()) return;
    const SearchBlock block{queries, found, options_.exclude_own_row ? first_row : -1};
    const Profiled profiled(tree_.is_split() ? "search_kd_tree" : "search_brute", queries.dtype(), device_,
                            tree_.leaves.bytes() + queries.bytes() + found.indices.bytes() + found.distances.bytes());
    const SearchBackend& backend = search_backend(device_);
    tree_.is_split() ? backend.walk(tree_, block) : backend.scan(tree_, block);
  }

  void search_with_transfers(const Matrix& rows, Index begin) {
    Gpu& gpu = gpu_of(device_);
    Slot& slot = slots_[0];
    if (rows.device().is_cpu()) {
      const Profiled profiled("upload", rows.dtype(), device_, rows.bytes());
      gpu.upload(device_pointer(slot.queries), host_bytes(rows), rows.bytes(), slot.searched);
    } else {
      slot.queries.copy_from(rows);
    }
    search(slot.queries.slice(0, rows.rows()), slice(slot.found, 0, rows.rows()), begin);
    slot.searched = gpu.mark();
    slot.begin = begin;
    slot.end = begin + rows.rows();
    collect(slots_[1]);
    std::swap(slots_[0], slots_[1]);
  }

  void collect(const Slot& slot) const {
    if (slot.end < slot.begin) return;
    const auto download = [&](const Matrix& from, const Matrix& to) {
      const Profiled profiled("download", to.dtype(), device_, to.bytes());
      gpu_of(device_).download(host_bytes(to), device_pointer(from), to.bytes(), slot.searched);
    };
    const Neighbors to = result_rows(slot.begin, slot.end);
    download(slot.found.indices, to.indices);
    download(slot.found.distances, to.distances);
    deliver(slot.begin, slot.end);
  }

  void deliver(Index begin, Index end) const {
    if (destination_.sink != nullptr) {
      const Neighbors found = result_rows(begin, end);
      destination_.sink->write(begin, std::array{found.indices, found.distances});
    }
    if (options_.progress && !options_.progress({"searching", end, queries_.rows()})) {
      fail<Interrupted>("the search was cancelled after {} of {} queries", end, queries_.rows());
    }
  }

  const Tree& tree_;
  const Device& device_;
  const RowSource& queries_;
  Index k_;
  const SearchOptions& options_;
  Destination destination_;
  bool is_in_place_;
  Index capacity_;
  Neighbors for_sink_;
  std::array<Slot, 2> slots_;
};

}  // namespace

void require_searchable(const Matrix& points, Index first_row, std::string_view what) {
  if (points.empty()) return;
  // A gap is at most twice the limit, and half the range is left for rounding.
  const double limit = with_real_type(points.dtype(), [&]<class T>() -> double {
    return static_cast<T>(std::sqrt(std::numeric_limits<T>::max() / (8.0 * static_cast<double>(points.cols()))));
  });
  const std::optional<Index> row = search_backend(points.device()).first_row_beyond(points, limit);
  if (!row) return;
  const std::vector<double> values = points.row(*row).to_vector<double>();
  const auto bad = std::ranges::find_if_not(values, [&](double value) { return std::abs(value) <= limit; });
  const std::string place = fmt::format("row {}, column {} of {}", first_row + *row, bad - values.begin(), what);
  if (!std::isfinite(*bad)) {
    fail<DataError>("{} is {}; distances need finite numbers", place, std::isnan(*bad) ? "NaN" : "infinite");
  }
  fail<DataError>("{} is {:g}; beyond {:.3g}, squared distances overflow {}", place, *bad, limit,
                  to_string(points.dtype()));
}

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device) {
  return {Matrix(queries, k, Dtype::int64, device, "the neighbours' rows"),
          Matrix(queries, k, dtype, device, "the neighbours' distances")};
}

void search_in_blocks(const Tree& tree, const RowSource& queries, Index k, const SearchOptions& options,
                      const Destination& destination) {
  BlockSearch(tree, queries, k, options, destination).run();
}

}  // namespace tandem
