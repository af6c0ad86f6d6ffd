// Finds the least and the greatest label within the limit. walk.cl describes the hooks.
//
// Defines: NO_LABEL.

#include "neighbors/gpu/walk/block.cl"

#define SCREENS_BOXES 1

typedef char Room;

typedef struct {
  Block block;
  real limit;
  i64 least, greatest;  // The same in every lane.
} Collector;

TD_FUNCTION void collector_start(Team team, Collector* c, Block block, TD_LOCAL Room* room, i64 query) {
  const Collector fresh = {block, limit_of(team, block.pass, query), NO_LABEL, -NO_LABEL};
  *c = fresh;
}

TD_FUNCTION real collector_worst(const Collector* c) { return c->limit; }

TD_FUNCTION bool would_widen(const Collector* c, i64 least, i64 greatest) {
  return least >= 0 && (least < c->least || greatest > c->greatest);
}

TD_FUNCTION bool collector_wants_box(const Collector* c, u32 node, int lane) {
  TD_GLOBAL const i64* range = c->block.values + range_in(c->block, node, lane);
  return would_widen(c, range[0], range[TD_TEAM_SIZE]);
}

TD_FUNCTION void collector_offer(Team team, Collector* c, real key, u32 place) {
  const i64 offered = key <= c->limit ? c->block.values[place] : -1;
  for (u32 lanes = team_ballot(team, would_widen(c, offered, offered)); lanes != 0;) {
    const i64 label = c->block.values[place - team.lane + take_highest_bit(&lanes)];
    c->least = label < c->least ? label : c->least;
    c->greatest = label > c->greatest ? label : c->greatest;
  }
}

TD_FUNCTION void collector_finish(Team team, Collector* c, i64 query) {
  if (team.lane < 2) c->block.pass.indices[2 * query + team.lane] = team.lane == 0 ? c->least : -c->greatest;
}

#include "neighbors/gpu/walk/within.cl"
// The kernel comes last, since it calls all of the above.
#include "neighbors/gpu/walk/walk.cl"
