#include "distributed/collectives.h"

#include <cstring>
#include <numeric>

#include "core/threads.h"
#include "distributed/cluster.h"
#include "matrix/matrix.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

std::span<std::byte> bytes_of(const Matrix& matrix) { return {host_bytes(matrix), matrix.bytes()}; }

// Consecutive blocks of `rows`, of counts[r] rows for rank r.
ReceiveBuffers pieces_of(const Matrix& rows, const std::vector<Index>& counts) {
  ReceiveBuffers pieces;
  for (Index first = 0; const Index count : counts) {
    pieces.push_back(bytes_of(rows.slice(first, first + count)));
    first += count;
  }
  return pieces;
}

void send_receive(const Cluster& cluster, const ReceiveBuffers& sends, const ReceiveBuffers& receives) {
  const ProfilePhase phase("exchange");
  state_of(cluster).send_receive({sends.begin(), sends.end()}, receives);
}

// The values in equal slices, one for each rank.
ReceiveBuffers slices_of(const Matrix& values, int ranks) {
  std::vector<Index> counts;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto [begin, end] = equal_share(values.size(), rank, ranks);
    counts.push_back(end - begin);
  }
  return pieces_of(values.reshape(values.size(), 1), counts);
}

ReceiveBuffers only_for_first(std::span<std::byte> piece, int ranks) {
  ReceiveBuffers pieces(ranks);
  pieces[0] = piece;
  return pieces;
}

}  // namespace

Route::Route(Cluster cluster, std::vector<Index> counts) : cluster_(std::move(cluster)), leaving_(std::move(counts)) {
  const ProfilePhase phase("wait_for_ranks");
  arriving_ = cluster_.size() == 1 ? leaving_ : state_of(cluster_).all_to_all(leaving_);
}

Matrix Route::all_to_all_rows(const Matrix& rows, const std::vector<Index>& leaving,
                              const std::vector<Index>& arriving) const {
  if (cluster_.size() == 1) return rows;
  Matrix received(std::reduce(arriving.begin(), arriving.end()), rows.cols(), rows.dtype(), Device(),
                  "rows from other ranks");
  send_receive(cluster_, pieces_of(rows, leaving), pieces_of(received, arriving));
  return received;
}

void Route::reply_into(const Matrix& rows, std::span<const std::int32_t> places, const Matrix& out) const {
  const int rank = cluster_.rank();
  ReceiveBuffers sends = pieces_of(rows, arriving_);
  // This rank's own replies are placed from where they lie.
  const std::span<std::byte> own = std::exchange(sends[rank], {});
  std::vector<Index> counts = leaving_;
  counts[rank] = 0;
  const Matrix received = out.create(std::reduce(counts.begin(), counts.end()));
  ReceiveBuffers replies = pieces_of(received, counts);
  if (cluster_.size() > 1) send_receive(cluster_, sends, replies);
  replies[rank] = own;

  const ProfilePhase phase("place_replies");
  const std::size_t row_bytes = out.cols() * size_of(out.dtype());
  for (int other = 0; other < cluster_.size(); ++other) {
    parallel_blocks(leaving_[other], 4096, [&, to = host_bytes(out)](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        std::memcpy(to + places[i] * row_bytes, &replies[other][i * row_bytes], row_bytes);
    });
    places = places.subspan(leaving_[other]);
  }
}

Matrix all_gather_rows(const Cluster& cluster, const Matrix& own) {
  if (cluster.size() == 1) return own;
  const std::vector<Index> counts = all_gather(cluster, own.rows());
  Matrix all(std::reduce(counts.begin(), counts.end()), own.cols(), own.dtype(), Device(), "rows from other ranks");
  send_receive(cluster, ReceiveBuffers(cluster.size(), bytes_of(own)), pieces_of(all, counts));
  return all;
}

RowsByOwner sort_by_owner(const std::vector<Index>& starts, std::span<const Index> rows) {
  std::vector<std::vector<Index>> places(starts.size() - 1);
  for (Index place = 0; place < std::ssize(rows); ++place) {
    if (rows[place] >= 0) places[std::ranges::upper_bound(starts, rows[place]) - starts.begin() - 1].push_back(place);
  }
  RowsByOwner sorted;
  for (const std::vector<Index>& own : places) {
    sorted.places.insert(sorted.places.end(), own.begin(), own.end());
    sorted.counts.push_back(std::ssize(own));
  }
  return sorted;
}

Matrix fetch_rows(const Cluster& cluster, const Matrix& own, const std::vector<Index>& starts,
                  std::span<const Index> wanted) {
  const RowsByOwner sorted = sort_by_owner(starts, wanted);
  const Matrix asked(std::ssize(sorted.places), 1, Dtype::int64);
  std::ranges::transform(sorted.places, host_data<Index>(asked), [&](Index place) { return wanted[place]; });
  const Route route(cluster, sorted.counts);
  const Matrix requests = route.send(asked);
  for (Index& row : requests.values<Index>()) row -= starts[cluster.rank()];
  const Matrix answers = own.create(requests.rows());
  if (!answers.empty()) gather_rows(own, requests, answers);
  const Matrix replies = route.reply(answers);

  Matrix fetched = own.create(std::ssize(wanted));
  fill(fetched, 0);
  const std::size_t row_bytes = own.cols() * size_of(own.dtype());
  const std::byte* from = host_bytes(replies);
  for (const Index place : sorted.places) {
    std::copy_n(from, row_bytes, host_bytes(fetched) + place * row_bytes);
    from += row_bytes;
  }
  return fetched;
}

// A reduce-scatter, and then a gather.
void reduce_in_place(const Cluster& cluster, const Matrix& values) {
  const int ranks = cluster.size();
  if (ranks == 1) return;
  const ReceiveBuffers slices = slices_of(values, ranks);
  const auto [begin, end] = equal_share(values.size(), cluster.rank(), ranks);
  const Matrix parts = values.create(ranks, end - begin);
  send_receive(cluster, slices, pieces_of(parts, std::vector<Index>(ranks, 1)));
  for (int rank = 1; rank < ranks; ++rank) add(parts.row(0), parts.row(rank), parts.row(0));
  send_receive(cluster, only_for_first(bytes_of(parts.row(0)), ranks),
               cluster.is_first() ? slices : ReceiveBuffers(ranks));
}

// A scatter, and then an all-gather.
void broadcast_in_place(const Cluster& cluster, const Matrix& values) {
  const int ranks = cluster.size();
  if (ranks == 1) return;
  const ReceiveBuffers slices = slices_of(values, ranks);
  std::vector<std::byte> own(slices[cluster.rank()].size());
  send_receive(cluster, cluster.is_first() ? slices : ReceiveBuffers(ranks), only_for_first(own, ranks));
  ReceiveBuffers sends(ranks, own);
  sends[0] = {};  // The first rank has all the values already.
  send_receive(cluster, sends, cluster.is_first() ? ReceiveBuffers(ranks) : slices);
}

std::vector<Index> rank_offsets(const Cluster& cluster, Index own_rows) {
  std::vector<Index> starts = Route(cluster, std::vector(cluster.size(), own_rows)).arriving();
  starts.push_back(0);
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Index{0});
  return starts;
}

std::vector<double> all_reduce_sum(const Cluster& cluster, const std::vector<double>& own) {
  std::vector<double> sums(own.size());
  for (const std::vector<double>& part : all_gather(cluster, own)) {
    std::ranges::transform(sums, part, sums.begin(), std::plus());
  }
  return sums;
}

}  // namespace tandem
