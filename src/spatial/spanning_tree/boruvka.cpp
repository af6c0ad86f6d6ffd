#include "spatial/spanning_tree/boruvka.h"

#include "core/dispatch.h"
#include "core/progress.h"
#include "matrix/item_kernels.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

template <class T>
struct BoruvkaKernels : HostItem {
  using real = T;
#include "spatial/spanning_tree/boruvka.cl"
};

Program rounds_program(const SelfSearch& search) {
  return {"spatial/spanning_tree/boruvka.cl", search.tree().leaves.dtype()};
}

template <auto kernel, class... Arguments>
void run_step(const SelfSearch& search, const std::string& name, Index count, const Arguments&... arguments) {
  run_items<kernel>(search.device(), rounds_program(search), name, count, arguments...);
}

// Rounded distances obey the triangle inequality as d(b, c) >= share * d(a, c) - d(a, b) - margin.
struct TriangleSlack {
  // A distance is off by under cols + 8 units of roundoff. A gap across a periodic boundary is off by a unit of the period,
  // however short it is, and a square may underflow.
  TriangleSlack(const KernelMetric& metric, Index cols, Dtype dtype) {
    const double epsilon = machine_epsilon(dtype);
    share = 1 - 4 * static_cast<double>(cols + 8) * epsilon;
    margin = 4 * std::sqrt(static_cast<double>(cols) * least_normal(dtype));
    for (const double period : metric.periods.to_vector<double>()) {
      if (period > 0 && period < greatest_finite(dtype)) margin += 4 * epsilon * period;
    }
  }

  double share, margin;
};

template <class T>
class Rounds {
 public:
  Rounds(const SelfSearch& search, const Matrix& core_keys, const ProgressCallback& progress)
      : search_(search),
        tree_(search.tree()),
        rows_(tree_.rows),
        progress_(progress),
        slack_(search.metric(), tree_.cols, dtype_of<T>),
        core_keys_(core_keys),
        anchor_keys_(search.keys_to_anchors()),
        keys_(core_keys.slice(0, rows_).clone()),
        partners_(search.column(rows_)),
        parents_(first_places(rows_, search.device())),
        labels_(search.column(entries_with_ranges(tree_))),
        flags_(search.column(rows_)),
        least_(search.column(edge_words * rows_)),
        edges_{search.column(rows_ - 1, dtype_of<T>), search.column(rows_ - 1, Dtype::int64)} {
    fill(partners_, -1);
    fill_ranges(tree_, core_keys_);
  }

  SpanningEdges run() {
    while (label_components()) {
      fill(least_, -1);
      run_step<&Steps::open_round>(search_, "open_round", rows_, labels_, keys_, core_keys_, anchor_keys_, partners_,
                                   least_);
      if (round_ > 0) send_scouts();
      send_walkers();
      take_least_edges();
      ++round_;
    }
    return edges_;
  }

 private:
  using Steps = BoruvkaKernels<T>;
  static constexpr int edge_words = 4;

  // Returns whether there are several. The root's boxes show that, since place 0 is always a root.
  bool label_components() {
    const Index places = tree_.point_rows.size();
    run_step<&Steps::label_components>(search_, "label_components", places, rows_, parents_, labels_);
    fill_ranges(tree_, labels_);
    return std::ranges::max(
               labels_.slice(places + tree_width, places + Index{2} * tree_width).template to_vector<Index>()) > 0;
  }

  bool is_squared() const { return search_.metric().norm == Norm::squared_l2; }

  // Scouts look twice as far as their bounds. From two to thirty times, the time hardly changes.
  void send_scouts() {
    const double stretch = is_squared() ? 4 : 2;
    run_step<&Steps::flag_scouts>(search_, "flag_scouts", tree_.leaf_count, labels_, partners_, keys_, least_, stretch,
                                  flags_);
    find_partners(tree_width, stretch);
  }

  void send_walkers() {
    run_step<&Steps::flag_walkers>(search_, "flag_walkers", rows_, labels_, partners_, keys_, core_keys_, anchor_keys_,
                                   least_, is_squared(), slack_.share, slack_.margin, flags_);
    find_partners(1, 1);
  }

  void find_partners(Index stride, double stretch) {
    const Matrix open = places_where(flags_, 1, stride);
    search_.ask({.limit = stretch,
                 .first_own_row = 0,
                 .collector = Collector::nearest_outside,
                 .values = labels_,
                 .core_keys = core_keys_,
                 .component_bounds = least_},
                1, open, reporter(open.rows() * stride), [&](const Matrix& places, const Answers& found) {
                  run_step<&Steps::take_partners>(search_, "take_partners", places.rows(), found.indices,
                                                  found.distances, places, partners_, keys_);
                });
  }

  void take_least_edges() {
    run_step<&Steps::flag_rivals>(search_, "flag_rivals", rows_, labels_, partners_, keys_, least_, flags_);
    const Matrix rivals = places_where(flags_, 1);
    for (int word = 1; word <= edge_words; ++word) {
      run_step<&Steps::compete>(search_, "compete", rivals.rows(), rivals, word, rows_, labels_, partners_, keys_,
                                tree_.point_rows, least_, parents_, edges_.weights, edges_.ends);
    }
  }

  // The number of rounds is not known, so each stands for a quarter of what is left, which is about its share of the time.
  SelfSearch::Report reporter(Index walks) const {
    if (!progress_) return {};
    return [this, walks](Index done) {
      const double left = std::pow(0.75, round_ + static_cast<double>(done) / static_cast<double>(walks));
      reported_ = std::max(reported_, static_cast<Index>((1 - left) * static_cast<double>(rows_)));
      notify_progress(progress_, "spanning", reported_, rows_);
    };
  }

  const SelfSearch& search_;
  const Tree& tree_;
  Index rows_;
  const ProgressCallback& progress_;
  TriangleSlack slack_;
  // By place. `keys_` has the key to each point's partner, or else its floor.
  Matrix core_keys_, anchor_keys_, keys_, partners_, parents_, labels_, flags_;
  Matrix least_;
  SpanningEdges edges_;
  int round_ = 0;
  mutable Index reported_ = 0;
};

}  // namespace

void prepare_rounds(const SelfSearch& search) {
  prepare_program(search.device(), rounds_program(search));
  search.prepare({.collector = Collector::nearest_outside, .values = search.column(0)});
  for (const Dtype dtype : {Dtype::int32, search.tree().leaves.dtype()}) prepare_ranges(search.tree(), dtype);
}

Matrix find_core_keys(const SelfSearch& search, Index k, bool is_filtered, const ProgressCallback& progress) {
  const Tree& tree = search.tree();
  const Dtype dtype = tree.leaves.dtype();
  Matrix keys = search.column(entries_with_ranges(tree), dtype);
  fill(keys.slice(0, tree.rows), 0);
  fill(keys.slice(tree.rows, keys.rows()), -1);
  if (k == 1) return keys;
  if (!is_filtered) search.prepare({.found = allocate_answers({Collector::nearest, k}, 0, dtype, search.device())});
  search.ask({.limit = greatest_finite(dtype), .is_filtered = is_filtered}, k, first_places(tree.rows, search.device()),
             reporting_to(progress, "searching", tree.rows), [&](const Matrix& places, const Answers& found) {
               with_real_type(dtype, [&]<class T>() {
                 run_step<&BoruvkaKernels<T>::take_core_keys>(search, "take_core_keys", places.rows(), found.distances,
                                                              k, places, keys);
               });
             });
  return keys;
}

Matrix in_row_order(const SelfSearch& search, const Matrix& by_place) {
  Matrix by_row = search.column(search.tree().rows, by_place.dtype());
  with_real_type(by_place.dtype(), [&]<class T>() {
    run_step<&BoruvkaKernels<T>::order_by_row>(search, "order_by_row", by_row.rows(), by_place,
                                               search.tree().point_rows, by_row);
  });
  return by_row;
}

SpanningEdges find_edges(const SelfSearch& search, const Matrix& core_keys, const ProgressCallback& progress) {
  return with_real_type(core_keys.dtype(), [&]<class T>() { return Rounds<T>(search, core_keys, progress).run(); });
}

}  // namespace tandem
