#include "io/csv/row_offsets.h"

#include <cstdlib>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/csv/syntax.h"
#include "io/storage/storage.h"

namespace tandem {

void check_line_length(const Bytes& bytes, std::size_t start) {
  if (next_line(bytes.view.substr(start, max_line_bytes + 1), 0) <= max_line_bytes) return;
  fail_for_long_line(bytes.source, line_number(bytes.view, start));
}

// Each task assumes that its first line starts a record. A chunk that proves to have started inside a quoted field
// is scanned again.
RowOffsets::RowOffsets(Bytes bytes, std::size_t start, std::size_t stop, RowRules rules, const Cluster& cluster)
    : bytes_(std::move(bytes)), rules_(std::move(rules)) {
  const std::string_view text = bytes_.view;
  if (const std::size_t size = broadcast(cluster, text.size()); size != text.size()) {
    fail<DataError>("{} has {} bytes here, but {} on rank 0", bytes_.source, text.size(), size);
  }
  constexpr Index chunk_bytes = 1 << 20;
  const auto limit = [&](Index i) { return std::min(stop, start + (i + 1) * chunk_bytes); };
  std::vector<std::vector<std::size_t>> starts(ceil_div(static_cast<Index>(stop - start), chunk_bytes));
  const auto share = equal_share(std::ssize(starts), cluster.rank(), cluster.size());
  std::vector<Chunk> own(share.second - share.first);
  parallel_for(std::ssize(own), [&](Index task) {
    const Index i = share.first + task;
    own[task] = scan(i == 0 ? start : next_line(text.substr(0, limit(i)), limit(i - 1) - 1), limit(i), starts[i]);
  });

  chunks_ = all_gather_lists(cluster, own);
  std::size_t end = start;
  for (Index i = 0; Chunk & chunk : chunks_) {
    if (chunk.begin != end) chunk = scan(end, limit(i), starts[i]);
    end = chunk.end;
    chunk.first_row = std::exchange(rows_, rows_ + chunk.rows);
    skipped_.comments += chunk.skipped.comments;
    skipped_.headings += chunk.skipped.headings;
    skipped_.empty_rows += chunk.skipped.empty_rows;
    skipped_.first_empty_row = std::min(skipped_.first_empty_row, chunk.skipped.first_empty_row);
    ++i;
  }
  starts_.reset(static_cast<std::size_t*>(std::calloc(rows_ + 1, sizeof(std::size_t))), std::free);
  if (!starts_) throw std::bad_alloc();
  for (std::size_t i = 0; i < chunks_.size(); ++i) remember(chunks_[i], std::exchange(starts[i], {}));
}

RowOffsets::Chunk RowOffsets::scan(std::size_t begin, std::size_t limit, std::vector<std::size_t>& starts) const {
  starts.clear();
  Chunk chunk{.begin = begin, .end = begin};
  while (chunk.end < limit) {
    const CsvRecord record = record_at(bytes_.view, chunk.end, rules_);
    switch (record.kind) {
      case CsvRecord::Kind::data: starts.push_back(chunk.end); break;
      case CsvRecord::Kind::comment: ++chunk.skipped.comments; break;
      case CsvRecord::Kind::heading: ++chunk.skipped.headings; break;
      case CsvRecord::Kind::empty_row:
        if (chunk.skipped.empty_rows++ == 0) chunk.skipped.first_empty_row = chunk.end;
        break;
      case CsvRecord::Kind::blank: break;
    }
    if (record.text.size() > max_line_bytes) check_line_length(bytes_, chunk.end);
    chunk.end = record.next;
  }
  bytes_.release(begin, chunk.end);
  chunk.rows = std::ssize(starts);
  return chunk;
}

void RowOffsets::remember(const Chunk& chunk, const std::vector<std::size_t>& starts) const {
  for (Index row = chunk.first_row; const std::size_t start : starts) {
    std::atomic_ref(starts_.get()[row++]).store(start + 1, std::memory_order_relaxed);
  }
}

std::size_t RowOffsets::find(Index row) const {
  const Chunk& chunk = *std::prev(std::ranges::upper_bound(chunks_, row, {}, &Chunk::first_row));
  std::vector<std::size_t> starts;
  if (scan(chunk.begin, chunk.end, starts).rows != chunk.rows) {
    fail<DataError>("{} is not the same on every rank", bytes_.source);
  }
  remember(chunk, starts);
  return starts[row - chunk.first_row];
}

}  // namespace tandem
