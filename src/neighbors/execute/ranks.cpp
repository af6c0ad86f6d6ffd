#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "device/memory/host_memory.h"
#include "distributed/collectives.h"
#include "neighbors/execute.h"
#include "neighbors/execute/buffers.h"
#include "neighbors/execute/lists.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr std::int32_t no_such_row = INT32_MAX;

// One block of this rank's queries. All ranks go through as many rounds, with empty blocks if need be.
struct Round {
  const SearchRequest& request;
  Index begin, end;
  Matrix queries;

  const RankShard& shard() const { return *request.index.shard; }
  // The global number of the first query. Queries are numbered as the rank's own rows are.
  Index first_number() const { return shard().first_given_row() + begin; }
};

void for_each_round(const SearchRequest& request, const BytesBefore& bytes_before,
                    const std::function<void(const Round&)>& body) {
  const Cluster& cluster = request.index.shard->cluster;
  const Index total = request.queries.rows();
  // All of a round's queries may have the same home.
  const Index bytes = (Index{1} << 28) / std::min(cluster.size(), 8);
  Index begin = 0;
  do {
    const Index end = end_of_block(bytes_before, begin, total, bytes);
    body({request, begin, end, on_host(request.queries.read(begin, end))});
    request.report_done(end);
    begin = end;
  } while (is_true_anywhere(cluster, begin < total));
}

std::vector<Index> sizes_of(const QueryBuffers& buffers) {
  std::vector<Index> sizes(buffers.waiting.size());
  std::ranges::transform(buffers.waiting, sizes.begin(), std::ranges::ssize);
  return sizes;
}

// Sends the round's queries to the ranks that they wait for, and holds those that arrive.
class RankVisit {
 public:
  RankVisit(const Round& round, const QueryBuffers& buffers, const Matrix& limits)
      : shard_(round.shard()),
        leaving_(buffers.numbers.values<std::int32_t>()),
        route_(shard_.cluster, sizes_of(buffers)),
        queries_(send(round.queries)),
        request_(round.request.passed_on(*shard_.local, queries_, {.keeps_keys = true})) {
    if (limits.cols() > 0) request_.origin.limits = send(limits);
    const Matrix numbers(std::ssize(leaving_), 1, Dtype::int64);
    std::ranges::transform(leaving_, host_data<Index>(numbers),
                           [first = round.first_number()](Index query) { return first + query; });
    numbers_ = route_.send(numbers);
    if (request_.skips_rows()) request_.origin.own_rows = local_rows();
    if (!request_.progress) return;
    request_.progress = [&round](const Progress& now) {
      return round.request.progress({now.phase, round.begin, round.request.queries.rows()});
    };
  }

  const Route& route() const { return route_; }
  const Matrix& numbers() const { return numbers_; }
  bool has_work() const { return queries_.rows() > 0 && shard_.local->rows > 0; }
  const SearchRequest& request() const { return request_; }

  // This rank's answers, by its own numbers of rows.
  Answers answers(const Question& question) const {
    const Destination local{allocate_answers(question, queries_.rows(), queries_.dtype(), Device())};
    if (has_work()) {
      AnswerRequest asked{request_, local};
      asked.question = question;
      run_answer(asked);
    } else {
      fill(local.whole.indices, question.empty_entry());
      fill(local.whole.distances, HUGE_VAL);
    }
    return local.whole;
  }

  void renumber_globally(const Matrix& rows) const {
    const Index* const numbers = host_data<Index>(shard_.rows);
    parallel_blocks(rows.size(), rows_per_task(1), [&](Index begin, Index end) {
      for (Index& row : rows.values<Index>().subspan(begin, end - begin)) row = row < 0 ? row : numbers[row];
    });
  }

 private:
  Matrix send(const Matrix& rows) const { return route_.send(numbered_rows(rows, leaving_)); }

  // For each query that has arrived, the local number of its own row, or of the last row that it skips.
  Matrix local_rows() const {
    const std::span<const Index> held = shard_.rows.values<Index>();
    const Index* const numbers = host_data<Index>(numbers_);
    Matrix rows(numbers_.rows(), 1, Dtype::int32);
    parallel_blocks(rows.rows(), 4096, [&, local = host_data<std::int32_t>(rows)](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Index last = std::ranges::upper_bound(held, numbers[i]) - held.begin() - 1;
        const bool is_here = last >= 0 && held[last] == numbers[i];
        local[i] =
            is_here || request_.question.skip == Skip::rows_up_to_own ? static_cast<std::int32_t>(last) : no_such_row;
      }
    });
    return rows;
  }

  const RankShard& shard_;
  QueryNumbers leaving_;
  Route route_;
  MatrixSource queries_;
  SearchRequest request_;
  Matrix numbers_;
};

// Each query has one home, whose answer is its best so far.
void ask_homes(const Round& round, const QueryBuffers& homes, const Neighbors& best) {
  const RankVisit visit(round, homes, {});
  const Neighbors answers = visit.answers(round.request.question);
  visit.renumber_globally(answers.indices);
  visit.route().reply_into(answers.indices, homes.numbers.values<std::int32_t>(), best.indices);
  visit.route().reply_into(answers.distances, homes.numbers.values<std::int32_t>(), best.distances);
}

// Moves the answers that have any neighbour to the front, and returns how many are for each rank.
template <class T>
std::vector<Index> keep_hits(const RankVisit& visit, const Neighbors& found) {
  const Index k = found.indices.cols();
  auto* const rows = host_data<Index>(found.indices);
  T* const keys = host_data<T>(found.distances);
  auto* const numbers = host_data<Index>(visit.numbers());
  std::vector<Index> hits(visit.route().arriving().size());
  for (Index rank = 0, query = 0, kept = 0; rank < std::ssize(hits); ++rank) {
    for (const Index end = query + visit.route().arriving()[rank]; query < end; ++query) {
      if (rows[query * k] < 0) continue;
      if (kept < query) {
        std::copy_n(rows + query * k, k, rows + kept * k);
        std::copy_n(keys + query * k, k, keys + kept * k);
        numbers[kept] = numbers[query];
      }
      ++kept;
      ++hits[rank];
    }
  }
  return hits;
}

// Asks the ranks that the queries wait for, and merges their answers into `best`.
template <class T>
void improve(const Round& round, const QueryBuffers& buffers, const Matrix& limits, const Neighbors& best) {
  const Index k = best.indices.cols();
  const RankVisit visit(round, buffers, limits);
  const Neighbors found = visit.answers(round.request.question);
  const std::vector<Index> hits = keep_hits<T>(visit, found);
  const Neighbors answers = slice(found, 0, std::reduce(hits.begin(), hits.end()));
  visit.renumber_globally(answers.indices);
  const Route back(round.shard().cluster, hits);
  const Matrix numbers = back.send(visit.numbers());
  const Matrix rows = back.send(answers.indices);
  const Matrix keys = back.send(answers.distances);

  const ProfilePhase phase("merge_neighbors");
  // A query may have an answer from every rank, so the ranks' answers are merged one rank at a time.
  for (Index first = 0; const Index count : back.arriving()) {
    parallel_blocks(count, 1024, [&, first_number = round.first_number()](Index begin, Index end) {
      for (Index i = first + begin; i < first + end; ++i) {
        const Index at = (host_data<Index>(numbers)[i] - first_number) * k;
        merge_best(host_data<Index>(rows) + i * k, host_data<T>(keys) + i * k, host_data<Index>(best.indices) + at,
                   host_data<T>(best.distances) + at, k);
      }
    });
    first += count;
  }
}

template <class T>
Neighbors worst_of(const Neighbors& best, double limit) {
  const Index k = best.indices.cols();
  Neighbors worst = allocate_neighbors(best.indices.rows(), 1, dtype_of<T>, Device());
  const Index* const rows = host_data<Index>(best.indices) + k - 1;
  const T* const keys = host_data<T>(best.distances) + k - 1;
  for (Index query = 0; Index & row : worst.indices.values<Index>())
    row = std::min<Index>(rows[k * query++], UINT32_MAX);
  for (Index query = 0; T & key : worst.distances.values<T>()) key = std::min(keys[k * query++], static_cast<T>(limit));
  return worst;
}

void find_best(const Round& round, const Neighbors& best) {
  const IndexState& index = round.request.index;
  with_real_type(index.dtype(), [&]<class T>() {
    const QueryBuffers homes = buffer_by_home(index, round.queries);
    ask_homes(round, homes, best);
    const Neighbors worst = worst_of<T>(best, round.request.limit());
    improve<T>(round, buffer_by_reach(index, round.queries, worst, homes.masks), worst.distances, best);
  });
}

void find_reduced(const Round& round, const Question& local, const Matrix& all) {
  const Neighbors reach = reach_of(round.request, round.begin, round.end);
  const QueryBuffers buffers = buffer_by_reach(round.request.index, round.queries, reach, {});
  const RankVisit visit(round, buffers, reach.distances);
  const Matrix found = visit.route().reply(visit.answers(local).indices);
  fill(all, local.empty_entry());
  for (Index first = 0; const QueryNumbers waiting : buffers.waiting) {
    reduce_numbered(local, found.slice(first, first + std::ssize(waiting)), waiting, all);
    first += std::ssize(waiting);
  }
}

void answer_on_ranks(const AnswerRequest& request) {
  const ProfilePhase phase("search_ranks");
  const HostMemoryReuse reuse;
  // A rank needs the values of the rows that it holds.
  Question local = request.question;
  std::optional<PointValues> held;
  if (const RankShard& shard = *request.index.shard;
      local.values != nullptr && local.values->rows() == PointValues::Rows::given) {
    local.values =
        &held.emplace(fetch_rows(shard.cluster, local.values->by_row(), shard.starts, shard.rows.values<Index>()));
  }
  for_each_round(request, bytes_of_queries(request), [&](const Round& round) {
    const Answers found = request.result_rows(request.room_for_sink(round.queries.rows()), round.begin, round.end);
    local.narrows() ? find_best(round, found) : find_reduced(round, local, found.indices);
    request.convert_keys(found.distances);
    request.deliver(found, round.begin);
  });
}

void list_on_ranks(const ListRequest& request) {
  for_each_round(request, bytes_of_queries(request), [&](const Round& round) {
    const Neighbors reach = reach_of(request, round.begin, round.end);
    const QueryBuffers buffers = buffer_by_reach(request.index, round.queries, reach, {});
    const RankVisit visit(round, buffers, reach.distances);
    const Matrix lengths = visit.answers({Collector::count, 1, request.question.skip}).indices;
    ListRequest local{visit.request(), starts_of_lists(lengths)};
    local.whole = allocate_neighbors(local.start(lengths.rows()), 1, request.index.dtype(), Device());
    if (visit.has_work()) run_list(local);
    visit.renumber_globally(local.whole.indices);

    std::vector<Index> entries;
    for (Index first = 0; const Index count : visit.route().arriving()) {
      entries.push_back(local.start(first + count) - local.start(first));
      first += count;
    }
    const Route back(round.shard().cluster, entries);
    const Matrix starts = starts_of_lists(visit.route().reply(lengths));
    const Neighbors answers{back.send(local.whole.indices), back.send(local.whole.distances)};

    const Neighbors lists = request.room_for(round.begin, round.end);
    ListFiller filler(request.starts_from(round.begin, round.end), lists);
    for (Index first = 0; const QueryNumbers waiting : buffers.waiting) {
      filler.append(starts.slice(first, starts.rows()), answers, waiting);
      first += std::ssize(waiting);
    }
    filler.finish();
    request.convert_keys(lists.distances);
    request.deliver(lists, round.begin, round.end);
  });
}

}  // namespace

const SearchExecutor ranks_executor{answer_on_ranks, list_on_ranks};

Matrix return_to_givers(const RankShard& shard, const Matrix& held) {
  const std::span<const Index> rows = shard.rows.values<Index>();
  std::vector<Index> counts(shard.cluster.size());
  for (int rank = 0; rank < shard.cluster.size(); ++rank) {
    counts[rank] =
        std::ranges::lower_bound(rows, shard.starts[rank + 1]) - std::ranges::lower_bound(rows, shard.starts[rank]);
  }
  const Route route(shard.cluster, counts);
  const Matrix arrived = route.send(held);
  const Matrix numbers = route.send(shard.rows);
  std::vector<std::int32_t> places(arrived.rows());
  for (std::int32_t place = 0; const Index row : numbers.values<Index>())
    places[row - shard.first_given_row()] = place++;
  return numbered_rows(arrived, places);
}

}  // namespace tandem
