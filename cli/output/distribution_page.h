#pragma once

#include "output/neighbor_writer.h"
#include "tandem/report/internal/page.h"

namespace tandem::cli {

// The spread of a value that each of a side's rows has, and the most unusual rows with their kept columns and features.
void add_spread(Page& page, const std::string& title, const std::string& what, const Spread& spread,
                const ResultRows& side, const std::optional<Table>& features);

// Passes neighbours on, and notes how far each query's last one is.
class FarthestWatcher final : public RowSink {
 public:
  FarthestWatcher(RowSink& next, Spread& spread) : next_(next), spread_(spread) {}

  void write(Index first_query, std::span<const Matrix> found) override;

 private:
  RowSink& next_;
  Spread& spread_;
};

}  // namespace tandem::cli
