// DBSCAN's steps between the walks, for one tree. A cluster's *name* is its lowest core row, until it gets its number.
//
// Work: a work-item per place, per answer or per row.

#include "neighbors/query/anchors.cl"
#include "neighbors/query/forest.cl"

// What is known of a point. One that is ALONE has no other within the radius.
enum Kind { NOT_CORE, CORE, ALONE, IN_SMALL_COMPONENT };

TD_KERNEL(TD_GROUP_SIZE)
void take_counts(i64 answers, TD_GLOBAL const i64* counts, TD_GLOBAL const u32* places, i64 enough,
                 TD_GLOBAL int* kinds) {
  const i64 i = global_id();
  if (i < answers) kinds[places[i]] = counts[i] >= enough ? CORE : counts[i] > 1 ? NOT_CORE : ALONE;
}

TD_KERNEL(TD_GROUP_SIZE)
void link_to_anchors(i64 rows, TD_GLOBAL const int* kinds, TD_GLOBAL const real* keys, real limit,
                     TD_GLOBAL u32* parents) {
  if (global_id() >= rows) return;
  const u32 place = (u32)global_id();
  const u32 anchor = anchor_of(place);
  parents[place] = keys[place] <= limit && kinds[place] == CORE && kinds[anchor] == CORE ? anchor : place;
}

TD_KERNEL(TD_GROUP_SIZE)
void label_by_roots(i64 places, i64 rows, TD_GLOBAL const int* kinds, TD_GLOBAL u32* parents, TD_GLOBAL int* labels) {
  const i64 place = global_id();
  if (place < places) labels[place] = place < rows && kinds[place] == CORE ? (int)find_root(parents, (u32)place) : -1;
}

// A component is *large* if a leaf's first place is in it, beside its root. Work: a work-item per leaf.
TD_KERNEL(TD_GROUP_SIZE) void find_large(i64 leaves, TD_GLOBAL const int* labels, TD_GLOBAL u32* is_large) {
  const i64 place = 32 * global_id();
  if (global_id() < leaves && labels[place] >= 0 && labels[place] != place) store_relaxed(is_large + labels[place], 1);
}

// Gives the core points of small components another kind.
TD_KERNEL(TD_GROUP_SIZE)
void set_small_apart(i64 rows, TD_GLOBAL const int* labels, TD_GLOBAL const int* is_large, TD_GLOBAL int* kinds) {
  const i64 place = global_id();
  if (place < rows)
    kinds[place] = labels[place] < 0 ? NOT_CORE : is_large[labels[place]] != 0 ? CORE : IN_SMALL_COMPONENT;
}

// `names` start above every row.
TD_KERNEL(TD_GROUP_SIZE)
void find_names(i64 rows, TD_GLOBAL const int* labels, TD_GLOBAL const u32* point_rows, TD_GLOBAL u32* names) {
  const i64 place = global_id();
  if (place < rows && labels[place] >= 0) lower_word(names + labels[place], point_rows[place]);
}

TD_KERNEL(TD_GROUP_SIZE)
void label_by_names(i64 places, TD_GLOBAL const int* labels, TD_GLOBAL const int* names, TD_GLOBAL i64* named) {
  const i64 place = global_id();
  if (place < places) named[place] = labels[place] >= 0 ? names[labels[place]] : -1;
}

// A row that is not core has -1 for noise, or else this for its cluster's name. The function is its own inverse.
TD_FUNCTION i64 as_border(i64 name) { return -2 - name; }

TD_KERNEL(TD_GROUP_SIZE)
void order_by_row(i64 rows, TD_GLOBAL const i64* named, TD_GLOBAL const u32* point_rows, TD_GLOBAL int* by_row) {
  const i64 place = global_id();
  if (place < rows) by_row[point_rows[place]] = (int)named[place];
}

// `ranges` are the answers of Collector::label_range.
TD_KERNEL(TD_GROUP_SIZE)
void take_borders(i64 answers, TD_GLOBAL const i64* ranges, TD_GLOBAL const u32* places,
                  TD_GLOBAL const u32* point_rows, i64 none, TD_GLOBAL int* by_row) {
  const i64 i = global_id();
  if (i < answers && ranges[2 * i] != none) by_row[point_rows[places[i]]] = (int)as_border(ranges[2 * i]);
}

TD_KERNEL(TD_GROUP_SIZE)
void flag_rows(i64 rows, TD_GLOBAL const int* by_row, TD_GLOBAL int* is_core, TD_GLOBAL int* is_name) {
  const i64 row = global_id();
  if (row >= rows) return;
  is_core[row] = by_row[row] >= 0 ? 1 : 0;
  is_name[row] = by_row[row] == row ? 1 : 0;
}

TD_KERNEL(TD_GROUP_SIZE) void number_names(i64 clusters, TD_GLOBAL const u32* names, TD_GLOBAL int* numbers) {
  if (global_id() < clusters) numbers[names[global_id()]] = (int)global_id();
}

TD_KERNEL(TD_GROUP_SIZE)
void label_by_numbers(i64 rows, TD_GLOBAL const int* by_row, TD_GLOBAL const int* numbers, TD_GLOBAL i64* labels) {
  const i64 row = global_id();
  if (row >= rows) return;
  const i64 name = by_row[row] >= 0 ? by_row[row] : as_border(by_row[row]);
  labels[row] = name < 0 ? -1 : numbers[name];
}
