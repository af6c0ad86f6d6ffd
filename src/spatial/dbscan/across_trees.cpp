#include "spatial/dbscan/across_trees.h"

#include <mutex>
#include <numeric>
#include <set>

#include "distributed/collectives.h"
#include "neighbors/execute.h"
#include "spatial/dbscan/in_tree.h"
#include "spatial/dbscan/kernels.h"
#include "spatial/subset.h"

namespace tandem {
namespace {

using RowSteps = DbscanKernels<>;
using Link = std::pair<Index, Index>;

// The name in an entry of a core row or a border row, as dbscan.cl encodes them. That of noise is negative.
Index name_in(Index entry) { return entry >= 0 ? entry : RowSteps::as_border(entry); }

// For each held row, the lowest core row that its own tree joins it to, by the numbers of all ranks' rows, or else -1.
Matrix join_in_each_tree(const RowSearch& search, const Matrix& kinds) {
  const IndexState& held = search.held();
  const Index* const numbers = search.index().shard ? host_data<Index>(search.index().shard->rows) : nullptr;
  const Device& device = (held.replicas.empty() ? held : *held.replicas[0]).device;
  Matrix names(held.rows, 1, Dtype::int64);
  for (const Tree& tree : held.trees) {
    if (tree.rows == 0) continue;
    const std::size_t for_copy = tree.device() == device ? 0 : held.split_tree_bytes(tree.rows);
    const Device where = TreeDbscan::fits(tree.rows, device, for_copy) ? device : Device();
    const TreeDbscan in_tree(held.embedding, tree.device() == where ? tree : tree.on(where), where, search.radius(),
                             search.progress());
    const Matrix by_place = on_host(in_tree.join_cores(in_tree.kinds_by_place(kinds)).slice(0, tree.rows));
    const Matrix rows = on_host(tree.point_rows);
    parallel_blocks(tree.rows, rows_per_task(1), [&](Index begin, Index end) {
      for (Index place = begin; place < end; ++place) {
        const Index name = host_data<Index>(by_place)[place];
        host_data<Index>(names)[host_data<std::int32_t>(rows)[place]] =
            name >= 0 && numbers != nullptr ? numbers[name] : name;
      }
    });
  }
  return names;
}

void sort_without_repeats(std::vector<Index>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// Replaces each name that is among the rising `old_names`, for core rows and border rows alike.
void rename(const Matrix& names, const std::vector<Index>& old_names, const std::function<Index(Index at)>& new_name) {
  parallel_blocks(names.rows(), 4096, [&](Index begin, Index end) {
    for (Index& entry : names.values<Index>().subspan(begin, end - begin)) {
      const Index name = name_in(entry);
      const auto found = std::ranges::lower_bound(old_names, name);
      if (found == old_names.end() || *found != name) continue;
      const Index renamed = new_name(found - old_names.begin());
      entry = entry >= 0 ? renamed : RowSteps::as_border(renamed);
    }
  });
}

// Gives each group of linked clusters its lowest name.
void merge_linked(const Matrix& names, const std::vector<Link>& links) {
  std::vector<Index> linked;
  for (const auto& [a, b] : links) linked.insert(linked.end(), {a, b});
  sort_without_repeats(linked);
  const auto place_of = [&](Index name) {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(linked, name) - linked.begin());
  };
  std::vector<std::uint32_t> parents(linked.size());
  std::iota(parents.begin(), parents.end(), 0);
  for (const auto& [a, b] : links) RowSteps::unite(parents.data(), place_of(a), place_of(b));
  rename(names, linked, [&](Index at) { return linked[RowSteps::find_root(parents.data(), at)]; });
}

// Asks for the open rows, names the border rows among them, and closes those that saw at most one cluster. Returns the
// pairs of clusters that are one.
std::vector<Link> find_links(const RowSearch& search, const Matrix& names, RowList& open) {
  const PointValues labels(names, PointValues::Rows::held);  // Those of border rows change, but are negative.
  std::vector<std::uint8_t> saw_two(names.rows());
  std::mutex mutex;
  std::set<Link> links;
  search.ask({.collector = Collector::label_range, .width = 2, .values = &labels}, open,
             [&](Index row, const Index* range) {
               Index& own = host_data<Index>(names)[row];
               const Index least = range[0];
               const Index greatest = -range[1];
               if (own < 0 && least != no_label) own = RowSteps::as_border(least);
               if (least >= greatest) return;
               saw_two[row] = 1;
               if (own < 0) return;
               const std::scoped_lock lock(mutex);
               links.insert({{least, greatest}, {least, own}});
             });
  std::erase_if(open, [&](Index row) { return saw_two[row] == 0; });
  return {links.begin(), links.end()};
}

// Turns the names of the rows that this rank gave into labels, in place.
DbscanClusters number_clusters(const Matrix& names, const Cluster& cluster) {
  const Index rows = names.rows();
  const std::span<Index> entries = names.values<Index>();
  const std::vector<Index> starts = rank_offsets(cluster, rows);
  const Index first_row = starts[cluster.rank()];
  const auto is_given = [&](Index row) { return row >= first_row && row < first_row + rows; };

  // The number of each cluster, at the row that is its name.
  const Matrix numbers(rows, 1, Dtype::int64);
  Index own_count = 0;
  for (Index row = 0; row < rows; ++row) {
    host_data<Index>(numbers)[row] = own_count;
    own_count += entries[row] == first_row + row ? 1 : 0;
  }
  const std::vector<Index> counts_before = rank_offsets(cluster, own_count);
  for (Index& number : numbers.values<Index>()) number += counts_before[cluster.rank()];

  // Each name is fetched once, or the rank that has a great cluster's name would hear from all of its rows.
  std::vector<Index> of_others;
  for (const Index entry : entries) {
    if (const Index name = name_in(entry); name >= 0 && !is_given(name)) of_others.push_back(name);
  }
  sort_without_repeats(of_others);
  const Matrix fetched = fetch_rows(cluster, numbers, starts, of_others);

  const Matrix core_rows = numbers_where(rows, [&](Index row) { return entries[row] >= 0; });
  parallel_blocks(rows, 4096, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const Index name = name_in(entries[row]);
      entries[row] = name < 0 ? noise_label
                     : is_given(name)
                         ? host_data<Index>(numbers)[name - first_row]
                         : host_data<Index>(fetched)[std::ranges::lower_bound(of_others, name) - of_others.begin()];
    }
  });
  return {names, core_rows, counts_before.back()};
}

// The name of each held row's cluster, as dbscan.cl encodes it.
Matrix names_of_clusters(const RowSearch& search, const Matrix& kinds) {
  Matrix names = join_in_each_tree(search, kinds);
  RowList open = search.all_rows();
  std::erase_if(open, [&](Index row) { return host_data<int>(kinds)[row] == RowSteps::ALONE; });
  while (true) {
    const std::vector<Link> links = all_gather_lists(search.cluster(), find_links(search, names, open));
    if (links.empty()) return names;
    merge_linked(names, links);
  }
}

}  // namespace

DbscanClusters cluster_across_trees(const RowSearch& search, const Matrix& kinds) {
  Matrix names = names_of_clusters(search, kinds);
  if (const auto& shard = search.index().shard) names = return_to_givers(*shard, names);
  return number_clusters(names, search.cluster());
}

}  // namespace tandem
