// The walk of a *packet*: 32 queries that lie close together, a lane each, for a collector whose worst key is one fixed
// limit. The packet descends once. Its box picks a node's children or a leaf's points, and each lane then measures those.
// In few columns that is several times less work than a walk for each query.
//
// The collector's hooks must make no team calls. They get only near points, with the limit for a key, and a query may
// walk twice. The tree is split, and not rotated.
// Defines: LEVELS, at least those of the tree's inner nodes.

#include "neighbors/gpu/walk/cursor.cl"

#define NEEDS_SPLITS 1
#define QUERIES_PER_TEAM TD_TEAM_SIZE

typedef struct {
  real low[COLS], high[COLS];
  u32 first_place;  // The least of its queries'.
} Packet;

TD_FUNCTION Packet packet_of(Team team, Probe probe, u32 first_place) {
  Packet packet;
  EACH_COLUMN packet.low[col] = packet.high[col] = probe.query[col];
  packet.first_place = first_place;
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) {
    EACH_COLUMN {
      packet.low[col] = fmin(packet.low[col], team_broadcast(team, packet.low[col], team.lane ^ gap));
      packet.high[col] = fmax(packet.high[col], team_broadcast(team, packet.high[col], team.lane ^ gap));
    }
    packet.first_place = min(packet.first_place, team_broadcast_u32(team, packet.first_place, team.lane ^ gap));
  }
  return packet;
}

// Whether this lane's box or point is within the limit of the packet's box. `low` and `high` are at its first column.
TD_FUNCTION bool is_in_reach(const Packet* packet, Probe probe, TD_GLOBAL const real* low, TD_GLOBAL const real* high,
                             real limit) {
  real key = 0;
  EACH_COLUMN key = with_gap(key, gap_between_boxes(packet->low[col], packet->high[col], low[col * TD_TEAM_SIZE],
                                                    high[col * TD_TEAM_SIZE], probe.tree.periods, col));
  return key <= limit;
}

TD_FUNCTION u32 children_in_reach(Team team, const Packet* packet, Probe probe, Cursor at, real limit) {
  TD_GLOBAL const real* low = low_corner(probe, at.node);
  return team_ballot(team, is_in_reach(packet, probe, low, low + COLS * TD_TEAM_SIZE, limit) &&
                               has_places_from(probe, at, team.lane, packet->first_place));
}

// The probe for measuring this lane's query against another lane's box or point.
TD_FUNCTION Probe turned_to(Probe probe, int lane) {
  probe.lane = lane;
  return probe;
}

// All lanes find their near points before any is offered, so that their waits for memory overlap.
TD_FUNCTION void offer_leaf(Team team, Collector* collector, const Packet* packet, Probe probe, u32 leaf,
                            u32 first_place, bool is_wanted) {
  const real limit = collector_worst(collector);
  TD_GLOBAL const real* point = point_in(probe, leaf);
  u32 near = 0;
  for (u32 left = team_ballot(team, is_in_reach(packet, probe, point, point, limit)); left != 0;) {
    const u32 lane = take_highest_bit(&left);
    near |= (u32)(key_of_point(turned_to(probe, lane), leaf) <= limit && leaf * TD_TEAM_SIZE + lane >= first_place)
            << lane;
  }
  while (is_wanted && near != 0) collector_offer(team, collector, limit, leaf * TD_TEAM_SIZE + take_highest_bit(&near));
  team_sync();  // Without it, PoCL may send every lane through that loop as often as the first.
}

TD_FUNCTION void walk_tree(Team team, Collector* collector, Probe probe, Block block, i64 query) {
  const u32 first_place = skipped_by(block, query).first_place;
  const Packet packet = packet_of(team, probe, first_place);
  const real limit = collector_worst(collector);
  Ancestors ancestors = {{0}};
  Cursor at = {0, 0, probe.tree.root_shift};
  u32 near = children_in_reach(team, &packet, probe, at, limit);
  while (true) {
    while (near == 0 && at.node > 0) near = ascend(&at, &ancestors);
    if (near == 0) break;
    const u32 lane = take_highest_bit(&near);
    const bool is_wanted = min_key_of_box(turned_to(probe, lane), at.node) <= limit &&
                           has_places_from(probe, at, lane, first_place) &&
                           collector_wants_box(collector, at.node, lane);
    if (!team_any(team, is_wanted)) continue;
    if (at.shift == LEAF_SHIFT) {
      offer_leaf(team, collector, &packet, probe, at.number * TD_TEAM_SIZE + lane, first_place, is_wanted);
    } else {
      descend(&at, &ancestors, lane, near);
      near = children_in_reach(team, &packet, probe, at, limit);
    }
  }
}
