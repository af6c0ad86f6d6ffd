// The steps of Boruvka's rounds between the walks. boruvka.h describes the method.
//
// Work:   a work-item per place or per answer.
// Layout: a component's label is one of its places. `least` has four words for each label, as [word][place], which
//         together are its least edge so far: the key's high and low bits, the lower row and the higher row.

#include "device/dialect/words.cl"
#include "neighbors/query/anchors.cl"
#include "neighbors/query/forest.cl"

// Keeps the last of each query's k nearest keys.
TD_KERNEL(TD_GROUP_SIZE)
void take_core_keys(i64 answers, TD_GLOBAL const real* keys, i64 k, TD_GLOBAL const u32* places,
                    TD_GLOBAL real* core_keys) {
  if (global_id() < answers) core_keys[places[global_id()]] = keys[global_id() * k + k - 1];
}

TD_KERNEL(TD_GROUP_SIZE) void label_components(i64 places, i64 rows, TD_GLOBAL u32* parents, TD_GLOBAL int* labels) {
  const i64 place = global_id();
  if (place < places) labels[place] = place < rows ? (int)find_root(parents, (u32)place) : -1;
}

// Drops the partners that have joined their points, and bounds each component by the edges that are known to leave it.
TD_KERNEL(TD_GROUP_SIZE)
void open_round(i64 rows, TD_GLOBAL const int* labels, TD_GLOBAL const real* keys, TD_GLOBAL const real* core_keys,
                TD_GLOBAL const real* anchor_keys, TD_GLOBAL int* partners, TD_GLOBAL u32* least) {
  if (global_id() >= rows) return;
  const u32 place = (u32)global_id();
  const int own = labels[place];
  if (partners[place] >= 0 && labels[partners[place]] == own) partners[place] = -1;
  if (partners[place] >= 0) lower_word(least + own, high_bits(keys[place]));
  const u32 anchor = anchor_of(place);
  if (labels[anchor] == own) return;
  const u32 to_anchor = high_bits(fmax(anchor_keys[place], fmax(core_keys[place], core_keys[anchor])));
  lower_word(least + own, to_anchor);
  lower_word(least + labels[anchor], to_anchor);
}

// Flags the leaves' first points that must walk. Work: a work-item per leaf.
TD_KERNEL(TD_GROUP_SIZE)
void flag_scouts(i64 leaves, TD_GLOBAL const int* labels, TD_GLOBAL const int* partners, TD_GLOBAL const real* keys,
                 TD_GLOBAL const u32* least, real stretch, TD_GLOBAL int* must_walk) {
  if (global_id() >= leaves) return;
  const i64 place = 32 * global_id();
  must_walk[place] = partners[place] < 0 && keys[place] < stretch * real_from_words(least[labels[place]], 0) ? 1 : 0;
}

// Flags all points that must walk. If nothing outside is within D of its leaf's first point, nothing is within D - d of a
// point at d from that one. `share` and `margin` allow for rounding.
TD_KERNEL(TD_GROUP_SIZE)
void flag_walkers(i64 rows, TD_GLOBAL const int* labels, TD_GLOBAL const int* partners, TD_GLOBAL real* keys,
                  TD_GLOBAL const real* core_keys, TD_GLOBAL const real* anchor_keys, TD_GLOBAL const u32* least,
                  int is_squared, real share, real margin, TD_GLOBAL int* must_walk) {
  const i64 place = global_id();
  if (place >= rows) return;
  const i64 first = place / 32 * 32;
  const bool is_open = partners[place] < 0;
  if (is_open && place != first && labels[place] == labels[first] && keys[first] > core_keys[first]) {
    const real clear = is_squared != 0 ? sqrt(keys[first]) : keys[first];
    const real apart = is_squared != 0 ? sqrt(anchor_keys[place]) : anchor_keys[place];
    const real left = fmax(share * clear - apart - margin, (real)0);
    keys[place] = fmax(keys[place], is_squared != 0 ? left * left : left);
  }
  must_walk[place] = is_open && high_bits(keys[place]) <= least[labels[place]] ? 1 : 0;
}

// The answers are those of Collector::nearest_outside.
TD_KERNEL(TD_GROUP_SIZE)
void take_partners(i64 answers, TD_GLOBAL const i64* found, TD_GLOBAL const real* found_keys,
                   TD_GLOBAL const u32* places, TD_GLOBAL int* partners, TD_GLOBAL real* keys) {
  if (global_id() >= answers) return;
  const u32 place = places[global_id()];
  partners[place] = (int)found[global_id()];
  keys[place] = fmax(keys[place], found_keys[global_id()]);
}

// Flags the points whose edges may be their components' least.
TD_KERNEL(TD_GROUP_SIZE)
void flag_rivals(i64 rows, TD_GLOBAL const int* labels, TD_GLOBAL const int* partners, TD_GLOBAL const real* keys,
                 TD_GLOBAL const u32* least, TD_GLOBAL int* is_rival) {
  const i64 place = global_id();
  if (place < rows) is_rival[place] = partners[place] >= 0 && high_bits(keys[place]) == least[labels[place]] ? 1 : 0;
}

// Each rival that matches its component's least edge in the words before `word` competes in that one. After the last
// word, one is left for each component, and unites it with its partner's. Every place but 0 stops being a root once, in
// some union, and that union's edge is stored for it.
TD_KERNEL(TD_GROUP_SIZE)
void compete(i64 rivals, TD_GLOBAL const u32* places, int word, i64 rows, TD_GLOBAL const int* labels,
             TD_GLOBAL const int* partners, TD_GLOBAL const real* keys, TD_GLOBAL const u32* point_rows,
             TD_GLOBAL u32* least, TD_GLOBAL u32* parents, TD_GLOBAL real* edge_keys, TD_GLOBAL u64* edge_ends) {
  if (global_id() >= rivals) return;
  const u32 place = places[global_id()];
  const u32 row = point_rows[place];
  const u32 partner_row = point_rows[partners[place]];
  const u32 words[4] = {high_bits(keys[place]), low_bits(keys[place]), min(row, partner_row), max(row, partner_row)};
  TD_GLOBAL u32* own = least + labels[place];
  for (int before = 1; before < 4; ++before) {
    if (before == word) lower_word(own + word * rows, words[before]);
    if (before == word || own[before * rows] != words[before]) return;
  }
  const u32 lost = unite(parents, labels[place], labels[partners[place]]);
  if (lost == 0) return;
  edge_keys[lost - 1] = keys[place];
  edge_ends[lost - 1] = (u64)words[2] << 32 | words[3];
}

TD_KERNEL(TD_GROUP_SIZE)
void order_by_row(i64 rows, TD_GLOBAL const real* by_place, TD_GLOBAL const u32* point_rows, TD_GLOBAL real* by_row) {
  if (global_id() < rows) by_row[point_rows[global_id()]] = by_place[global_id()];
}
