#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "io/bytes/bytes.h"
#include "io/csv/records.h"
#include "tandem/cluster/cluster.h"

namespace tandem {

// The records among the data that are not rows.
struct SkippedRecords {
  Index comments = 0, headings = 0, empty_rows = 0;
  std::size_t first_empty_row = SIZE_MAX;  // The byte at which it starts.
};

// The byte at which each row of a text table starts. Ranks that share a file each scan a part of it, and exchange only
// their counts of rows. An offset in another rank's part is found when it is first asked for.
class RowOffsets {
 public:
  // Finds the rows that start from the byte `start` up to `stop`.
  RowOffsets(Bytes bytes, std::size_t start, std::size_t stop, RowRules rules, const Cluster& cluster);

  Index rows() const { return rows_; }
  const SkippedRecords& skipped() const { return skipped_; }

  std::size_t operator[](Index row) const {
    const std::size_t known = std::atomic_ref(starts_.get()[row]).load(std::memory_order_relaxed);
    return known != 0 ? known - 1 : find(row);
  }

 private:
  // The records that start in a stretch of the text.
  struct Chunk {
    std::size_t begin = 0;
    std::size_t end = 0;  // Where the last record ends.
    Index rows = 0, first_row = 0;
    SkippedRecords skipped = {};
  };

  Chunk scan(std::size_t begin, std::size_t limit, std::vector<std::size_t>& starts) const;
  void remember(const Chunk& chunk, const std::vector<std::size_t>& starts) const;
  std::size_t find(Index row) const;

  Bytes bytes_;
  RowRules rules_;
  std::vector<Chunk> chunks_;
  Index rows_ = 0;
  SkippedRecords skipped_;
  std::shared_ptr<std::size_t> starts_;  // Each offset plus one, or 0 if unknown. Pages of zeros take no memory.
};

// Throws if the line at the byte `start` is longer than max_line_bytes.
void check_line_length(const Bytes& bytes, std::size_t start);

}  // namespace tandem
