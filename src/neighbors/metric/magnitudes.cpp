#include "neighbors/metric/magnitudes.h"

#include "core/dispatch.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/threads.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

// The periods and the gap between codes are scaled with the values, so they must stay in range too.
Extremes with_metric_lengths(const MetricEmbedding& embedding, Extremes values) {
  for (const double length : embedding.lengths()) {
    if (length > 0) values.include({length, length});
  }
  return values;
}

// The least exponent that leaves no value tiny, and the greatest that lets no key overflow.
std::pair<int, int> exponent_range(const MetricEmbedding& embedding, const Extremes& values) {
  if (values.greatest == 0 || embedding.tiny_threshold() == 0) return {0, 0};
  return {std::ilogb(embedding.tiny_threshold()) - std::ilogb(values.least),
          std::min(greatest_exponent, std::ilogb(largest_coordinate(embedding.dtype(), embedding.cols())) -
                                          std::ilogb(values.greatest) - 1)};
}

}  // namespace

std::string_view remedy_for(Dtype dtype) {
  return dtype == Dtype::float32 ? "search in float64" : "bring the magnitudes closer together";
}

void for_each_row_block(const RowSource& rows, Index unit, std::string_view phase, const ProgressCallback& progress,
                        const std::function<void(Index, const Matrix&)>& visit) {
  const Index block = round_up(ceil_div(Index{1} << 24, rows.cols()), unit);
  for (Index begin = 0; begin < rows.rows(); begin += block) {
    const Index end = std::min(rows.rows(), begin + block);
    visit(begin, rows.read(begin, end));
    notify_progress(progress, phase, end, rows.rows());
  }
}

// A few tiny values among ordinary ones, such as a rounded cos(pi/2), seldom decide an answer.
bool is_ordinary(const MetricEmbedding& embedding, Extremes values) {
  values = with_metric_lengths(embedding, values);
  const double threshold = embedding.tiny_threshold();
  return values.greatest <= largest_coordinate(embedding.dtype(), embedding.cols()) &&
         (values.least >= threshold || (values.least >= 0x1p-24 * threshold && values.greatest >= 0x1p8 * threshold));
}

Extremes extremes_of(const PrescaledRows& rows, const ProgressCallback& progress) {
  Extremes all;
  std::mutex mutex;
  for_each_row_block(rows.points, 1, "measuring", progress, [&](Index, const Matrix& block) {
    with_real_type(block.dtype(), [&]<class T>() {
      const Matrix values = on_host(block);
      parallel_blocks(values.size(), rows_per_task(1), [&](Index begin, Index end) {
        Extremes some;
        for (const double value : values.values<T>().subspan(begin, end - begin)) {
          if (value != 0 && std::isfinite(value)) some.include({std::abs(value), std::abs(value)});
        }
        const std::scoped_lock lock(mutex);
        all.include({std::ldexp(some.least, -rows.exponent), std::ldexp(some.greatest, -rows.exponent)});
      });
    });
  });
  return all;
}

int exponent_with_headroom(const MetricEmbedding& embedding, Extremes rows) {
  constexpr int headroom = 12;
  rows = with_metric_lengths(embedding, rows);
  const auto [least, most] = exponent_range(embedding, rows);
  if (rows.greatest > largest_coordinate(embedding.dtype(), embedding.cols())) return most - headroom;
  return std::max(0, std::min(least, most - headroom));
}

int exponent_for_all(const MetricEmbedding& embedding, Extremes values) {
  constexpr int room_for_rotation = 8;
  values = with_metric_lengths(embedding, values);
  const auto [least, most] = exponent_range(embedding, values);
  return least == 0 && most == 0 ? 0 : std::clamp(least, most - room_for_rotation, most);
}

Matrix times_power_of_two(const Matrix& values, int exponent) {
  if (exponent == 0) return values;
  const Matrix given = on_host(values);
  Matrix scaled(given.rows(), given.cols(), given.dtype());
  with_real_type(given.dtype(), [&]<class T>() {
    parallel_blocks(given.size(), rows_per_task(1), [&, factor = std::ldexp(1.0, exponent)](Index begin, Index end) {
      std::transform(host_data<T>(given) + begin, host_data<T>(given) + end, host_data<T>(scaled) + begin,
                     [&](T value) { return static_cast<T>(value * factor); });
    });
  });
  return scaled;
}

ScaledRows::ScaledRows(const PrescaledRows& source, const MetricEmbedding& embedding, RowRole role)
    : source_(source),
      embedding_(embedding),
      role_(role),
      hashes_(role == RowRole::reference ? embedding.tiny_hashes() : std::make_shared<TinyHashes>()) {}

Matrix ScaledRows::read(Index begin, Index end) const {
  const int shift = embedding_.exponent() - source_.exponent;
  Matrix rows = source_.points.read(begin, end);
  if (shift != 0) rows = on_host(rows);  // A device may flush subnormal numbers.

  const double largest_given = embedding_.largest_value();
  const double largest = std::min({std::ldexp(largest_coordinate(dtype(), cols()), -shift),
                                   std::ldexp(largest_given, source_.exponent), greatest_finite(dtype())});
  const double threshold = std::ldexp(embedding_.tiny_threshold(), -shift);
  if (first_row_outside(rows, threshold, largest)) {
    // An index must give its own points back, whereas a query's hash makes up for the digits that it loses.
    const double least = shift < 0 && role_ == RowRole::reference ? std::ldexp(least_normal(dtype()), -shift) : 0;
    if (const std::optional<OutOfRange> outside = find_out_of_range(rows, least, largest, begin, role_)) {
      const double value = std::ldexp(outside->value, -source_.exponent);
      if (std::abs(value) > largest_given) {
        fail<DataError>("{} is {:g}; beyond {:.3g}, distances overflow {}", outside->position, value, largest_given,
                        to_string(dtype()));
      }
      fail<OutOfScale>("{} is {:g}, too far in magnitude from the other values for squares in {}; {}",
                       outside->position, value, to_string(dtype()), remedy_for(dtype()));
    }
    hash_tiny_values(on_host(rows), begin, threshold);
  }
  return times_power_of_two(rows, shift);
}

void ScaledRows::hash_tiny_values(const Matrix& rows, Index first_row, double threshold) const {
  const std::span<std::uint32_t> hashes = hashes_->writable(this->rows()).subspan(first_row);
  with_real_type(dtype(), [&]<class T>() {
    parallel_blocks(rows.rows(), rows_per_task(cols()), [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        std::uint64_t hash = 0;
        for (Index col = 0; col < rows.cols(); ++col) {
          const double value = host_data<T>(rows)[row * rows.cols() + col];
          if (value == 0 || std::abs(value) >= threshold) continue;
          hash = Random(Random(hash + col).bits() ^ std::bit_cast<std::uint64_t>(std::ldexp(value, -source_.exponent)))
                     .bits();
        }
        hashes[row] = hash == 0 ? 0 : std::max<std::uint32_t>(1, static_cast<std::uint32_t>(hash));
      }
    });
  });
}

void ScaledRows::require_resolved(std::optional<double> radius) const {
  if (!radius || (hashes_->all().empty() && embedding_.tiny_hashes()->all().empty())) return;
  if (*radius >= 0 && *radius <= embedding_.underflow_distance()) {
    fail<OutOfScale>("the values span too many magnitudes for squares in {} to resolve a radius of {:g}; {}",
                     to_string(dtype()), *radius, remedy_for(dtype()));
  }
}

void ScaledRows::require_resolved(Index first_query, const Neighbors& found, std::span<const Index> starts) const {
  const std::span<const std::uint32_t> of_queries = hashes_->all();
  const std::span<const std::uint32_t> of_rows = embedding_.tiny_hashes()->all();
  if (of_queries.empty() && of_rows.empty()) return;
  const auto hash_of = [](std::span<const std::uint32_t> hashes, Index row) {
    return hashes.empty() ? 0 : hashes[row];
  };
  const auto start = [&](Index query) { return starts.empty() ? query * found.indices.cols() : starts[query]; };
  const Matrix rows = on_host(found.indices);
  const Matrix distances = on_host(found.distances);
  with_real_type(dtype(), [&]<class T>() {
    parallel_blocks(starts.empty() ? rows.rows() : std::ssize(starts) - 1, 4096, [&](Index begin, Index end) {
      const double threshold = embedding_.underflow_distance();
      for (Index query = begin; query < end; ++query) {
        for (Index at = start(query); at < start(query + 1) && host_data<T>(distances)[at] <= threshold; ++at) {
          const Index row = host_data<Index>(rows)[at];
          if (hash_of(of_rows, row) == hash_of(of_queries, first_query + query)) continue;
          fail<OutOfScale>(
              "query {} and reference row {} differ by too little, beside the greatest values, for squares in {}; {}",
              first_query + query, row, to_string(dtype()), remedy_for(dtype()));
        }
      }
    });
  });
}

}  // namespace tandem
