#pragma once

// Exchanges among ranks. Matrices are on the CPU. Sums run in the order of the ranks, whatever the MPI.

#include <algorithm>

#include "distributed/message.h"
#include "tandem/cluster/cluster.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// Sends pieces[r] to rank r, and returns what each rank sent here.
std::vector<std::string> exchange_bytes(const Cluster& cluster, const std::vector<std::string_view>& pieces);

// How rows that lie in the order of their destinations travel.
class Route {
 public:
  // counts[r] rows go to rank r.
  Route(Cluster cluster, std::vector<Index> counts);

  // Those that arrive, in the order of their senders.
  Matrix send(const Matrix& rows) const { return carry(rows, leaving_, arriving_); }
  // A row for each that arrived goes back to where that one came from.
  Matrix reply(const Matrix& rows) const { return carry(rows, arriving_, leaving_); }
  // The same, but the reply to the i-th row that left becomes out[places[i]].
  void reply_into(const Matrix& rows, std::span<const std::int32_t> places, const Matrix& out) const;
  const std::vector<Index>& arriving() const { return arriving_; }

 private:
  Matrix carry(const Matrix& rows, const std::vector<Index>& leaving, const std::vector<Index>& arriving) const;

  Cluster cluster_;
  std::vector<Index> leaving_, arriving_;
};

// Positions in a list of rows, sorted by the rank that has the row, and how many each has. Negative rows are left out.
struct Sorted {
  std::vector<Index> places, counts;
};
Sorted sort_by_owner(const std::vector<Index>& starts, std::span<const Index> rows);

// Every rank's rows, one after another.
Matrix gather_all_rows(const Cluster& cluster, const Matrix& own);
// Rows of a matrix of which each rank has some; `starts` are starts_of() their counts. A negative number gets zeros.
Matrix fetch_rows(const Cluster& cluster, const Matrix& own, const std::vector<Index>& starts,
                  std::span<const Index> wanted);

// For these two, `values` has the same size on every rank, and none sends more than twice that, however many there are.
// The first rank's values become the sums, and the others' undefined.
void sum_on_first(const Cluster& cluster, const Matrix& values);
void spread_from_first(const Cluster& cluster, const Matrix& values);

// The number of each rank's first row, and then the count of all.
std::vector<Index> starts_of(const Cluster& cluster, Index own_rows);
std::vector<double> sum_values(const Cluster& cluster, const std::vector<double>& own);

template <class T>
std::vector<T> gather_values(const Cluster& cluster, const T& own) {
  if (cluster.size() == 1) return {own};
  std::vector<T> all;
  for (const std::string& bytes : cluster.gather(packed(own))) all.push_back(unpacked<T>(bytes));
  return all;
}

// Every rank's list, one after another.
template <class T>
std::vector<T> gather_lists(const Cluster& cluster, const std::vector<T>& own) {
  std::vector<T> all;
  for (std::vector<T>& list : gather_values(cluster, own)) std::ranges::move(list, std::back_inserter(all));
  return all;
}

template <class T>
T value_of_first(const Cluster& cluster, const T& own) {
  if (cluster.size() == 1) return own;
  return unpacked<T>(cluster.gather(cluster.is_first() ? packed(own) : "").front());
}

inline bool is_true_anywhere(const Cluster& cluster, bool own) { return cluster.sum(own ? 1 : 0) > 0; }

// Cluster::together() for work with a result.
template <class Work>
auto together(const Cluster& cluster, const Work& work) {
  std::optional<decltype(work())> result;
  cluster.together([&] { result.emplace(work()); });
  return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): the work has run.
}

// Rows [first, second) of `rows` are those of part `part` among `parts` that are as equal as can be.
constexpr std::pair<Index, Index> equal_share(Index rows, Index part, Index parts) {
  const auto start = [&](Index i) { return rows / parts * i + std::min(i, rows % parts); };
  return {start(part), start(part + 1)};
}

}  // namespace tandem
