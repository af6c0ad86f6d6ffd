// Unites the query's component with those of the labelled rows within the limit. walk.cl describes the hooks.

#include "neighbors/gpu/walk/block.cl"
#include "neighbors/query/forest.cl"

#define SCREENS_BOXES 1

typedef char Room;

typedef struct {
  Block block;
  int own;  // The query's label.
} Collector;

TD_FUNCTION void collector_start(Team team, Collector* c, Block block, TD_LOCAL Room* room, i64 query) {
  const Collector fresh = {block, block.values[own_row_of(block.pass, query)]};
  *c = fresh;
}

TD_FUNCTION real collector_worst(const Collector* c) { return c->block.pass.limit; }

TD_FUNCTION bool collector_wants_box(const Collector* c, u32 node, int lane) {
  TD_GLOBAL const int* range = c->block.values + range_in(c->block, node, lane);
  const int least = range[0], greatest = range[TD_TEAM_SIZE];
  return least >= 0 && (least != greatest || !are_united(c->block.parents, least, c->own));
}

TD_FUNCTION void collector_offer(Team team, Collector* c, real key, u32 place) {
  const int label = key <= collector_worst(c) ? c->block.values[place] : -1;
  if (label >= 0 && label != c->own) unite(c->block.parents, label, c->own);
}

TD_FUNCTION void collector_finish(Team team, Collector* c, i64 query) {}
