// One pass of a search for the nearest rows, which are ordered by (key, row). It finds the `count` neighbours from
// `first_rank` on, which are those that come after the last one of the pass before.
//
// Defines: HAS_LIMITS and HAS_NUMBERS, the bits of Pass::has.

#include "device/dialect/team.cl"

#define NO_ROW 0xffffffffu

typedef struct TD_ALIGNED(8) {
  real distance;
  u32 row;
} Candidate;

TD_FUNCTION Candidate candidate(real distance, u32 row) {
  const Candidate result = {distance, row};
  return result;
}

TD_FUNCTION bool is_before(Candidate a, Candidate b) {
  return (a.distance < b.distance) | ((a.distance == b.distance) & (a.row < b.row));
}

typedef struct {
  TD_GLOBAL i64* indices;  // [queries][k]
  TD_GLOBAL real* keys;
  i64 k;
  i64 first_rank;
  int count;
  real limit;  // This member and the next three are as in SearchBlock.
  TD_GLOBAL const real* limits;
  i64 first_own_row;
  TD_GLOBAL const int* numbers;
  int has;                   // Which of the optional arrays there are.
  TD_LOCAL Candidate* room;  // For this team's list, if that is in local memory.
} Pass;

// A kernel's last parameters have the names of the members.
#define PASS_PARAMETERS indices, keys, k, first_rank, count, limit, limits, first_own_row, numbers, has

// The broadcast shows the compiler that every branch on the limit is the same for the whole team.
TD_FUNCTION real limit_of(Team team, Pass pass, i64 query) {
  return team_broadcast(team, pass.has & HAS_LIMITS ? pass.limits[query] : pass.limit, 0);
}

TD_FUNCTION u32 own_row_of(Pass pass, i64 query) {
  const i64 number = pass.has & HAS_NUMBERS ? pass.numbers[query] : query;
  return pass.first_own_row < 0 ? NO_ROW : (u32)(pass.first_own_row + number);
}

// The last neighbour of the pass before. Only later ones count.
TD_FUNCTION Candidate floor_of(Pass pass, i64 query) {
  const i64 last_found = query * pass.k + pass.first_rank - 1;
  return pass.first_rank > 0 ? candidate(pass.keys[last_found], (u32)pass.indices[last_found]) : candidate(-1, 0);
}

TD_FUNCTION void store_neighbor(Pass pass, i64 query, int rank, Candidate entry) {
  pass.indices[query * pass.k + pass.first_rank + rank] = (int)entry.row;
  pass.keys[query * pass.k + pass.first_rank + rank] = entry.row == NO_ROW ? REAL_INFINITY : entry.distance;
}
