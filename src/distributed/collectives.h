#pragma once

// The collectives on matrices and values. Matrices are on the CPU. Sums run in the order of the ranks, whatever the
// MPI.

#include <algorithm>

#include "distributed/message.h"
#include "tandem/cluster/cluster.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// An all-to-all of rows that are sorted by their destination, with a way back for replies.
class Route {
 public:
  // counts[r] rows go to rank r.
  Route(Cluster cluster, std::vector<Index> counts);

  // Sends the rows, and returns those that arrive here, in the order of their senders.
  Matrix send(const Matrix& rows) const { return all_to_all_rows(rows, leaving_, arriving_); }
  // Sends one row back to the sender of each row that arrived, and returns the replies to the rows that left.
  Matrix reply(const Matrix& rows) const { return all_to_all_rows(rows, arriving_, leaving_); }
  // Like reply(), but stores the reply to the i-th row that left in row places[i] of `out`.
  void reply_into(const Matrix& rows, std::span<const std::int32_t> places, const Matrix& out) const;
  const std::vector<Index>& arriving() const { return arriving_; }

 private:
  Matrix all_to_all_rows(const Matrix& rows, const std::vector<Index>& leaving,
                         const std::vector<Index>& arriving) const;

  Cluster cluster_;
  std::vector<Index> leaving_, arriving_;
};

// Positions in a list of row numbers, sorted by the rank that owns the row, and how many positions each rank has.
struct RowsByOwner {
  std::vector<Index> places, counts;
};
// `starts` are from rank_offsets(). Negative row numbers are left out.
RowsByOwner sort_by_owner(const std::vector<Index>& starts, std::span<const Index> rows);

// Every rank's rows, one rank after another, on every rank.
Matrix all_gather_rows(const Cluster& cluster, const Matrix& own);
// The `wanted` rows of a matrix that is split among the ranks at `starts`. A negative row number gives zeros.
Matrix fetch_rows(const Cluster& cluster, const Matrix& own, const std::vector<Index>& starts,
                  std::span<const Index> wanted);

// Sums `values` over the ranks, in place on the first rank: MPI's reduce. The other ranks' values become undefined.
// `values` has the same size on every rank, and no rank sends more than twice that, however many ranks there are.
void reduce_in_place(const Cluster& cluster, const Matrix& values);
// Copies the first rank's `values` to every rank: MPI's broadcast. The sizes and traffic are as in reduce_in_place().
void broadcast_in_place(const Cluster& cluster, const Matrix& values);

// The global number of each rank's first row, and then the count of all rows.
std::vector<Index> rank_offsets(const Cluster& cluster, Index own_rows);
// The sums of the ranks' vectors, on every rank: MPI's all-reduce.
std::vector<double> all_reduce_sum(const Cluster& cluster, const std::vector<double>& own);

// Every rank's value, on every rank: MPI's all-gather. message.h says which types can be sent.
template <class T>
std::vector<T> all_gather(const Cluster& cluster, const T& own) {
  if (cluster.size() == 1) return {own};
  std::vector<T> all;
  for (const std::string& bytes : cluster.all_gather(packed(own))) all.push_back(unpacked<T>(bytes));
  return all;
}

// Every rank's list, joined in the order of the ranks, on every rank.
template <class T>
std::vector<T> all_gather_lists(const Cluster& cluster, const std::vector<T>& own) {
  std::vector<T> all;
  for (std::vector<T>& list : all_gather(cluster, own)) std::ranges::move(list, std::back_inserter(all));
  return all;
}

// The first rank's value, on every rank: MPI's broadcast.
template <class T>
T broadcast(const Cluster& cluster, const T& own) {
  if (cluster.size() == 1) return own;
  return unpacked<T>(cluster.all_gather(cluster.is_first() ? packed(own) : "").front());
}

inline bool is_true_anywhere(const Cluster& cluster, bool own) { return cluster.sum(own ? 1 : 0) > 0; }

// Cluster::together() for work with a result.
template <class Work>
auto together(const Cluster& cluster, const Work& work) {
  std::optional<decltype(work())> result;
  cluster.together([&] { result.emplace(work()); });
  return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): the work has run.
}

// The rows [first, second) of part number `part`, when `rows` rows are split into `parts` parts as equally as can be.
constexpr std::pair<Index, Index> equal_share(Index rows, Index part, Index parts) {
  const auto start = [&](Index i) { return rows / parts * i + std::min(i, rows % parts); };
  return {start(part), start(part + 1)};
}

}  // namespace tandem
