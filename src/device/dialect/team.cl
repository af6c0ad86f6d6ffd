// A team is 32 lanes that exchange values: a warp on CUDA, local memory and barriers elsewhere.
//
// A team kernel has groups of TEAM_GROUP_SIZE, and its teams may take different paths.
// In any other kernel, the whole group must reach every team call.
// Team calls order no memory: share local memory only across group_sync().

#define TEAM_GROUP_SIZE (TD_TEAMS_PER_GROUP * TD_TEAM_SIZE)

#ifdef __CUDACC__

typedef struct {
  int lane;
} Team;

// Declares this work-item's team, at the kernel's outermost scope.
#define TD_TEAM(name, group_size) const Team name = {local_id() % TD_TEAM_SIZE}
#define ALL_LANES 0xffffffffu

// The value of lane `from`, which may differ between lanes.
TD_FUNCTION real team_broadcast(Team team, real value, int from) { return __shfl_sync(ALL_LANES, value, from); }
TD_FUNCTION u32 team_broadcast_u32(Team team, u32 value, int from) { return __shfl_sync(ALL_LANES, value, from); }

// Bit i is set if lane i votes true.
TD_FUNCTION u32 team_ballot(Team team, bool vote) { return __ballot_sync(ALL_LANES, vote); }
TD_FUNCTION bool team_any(Team team, bool vote) { return __any_sync(ALL_LANES, vote); }

// The sum over the lanes, added in the same order on every device.
TD_FUNCTION real team_sum(Team team, real value) {
  TD_UNROLL
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
  return value;
}

// The least of values that are neither negative nor NaN, and in `where` the first lane that has it.
TD_FUNCTION real team_min(Team team, real value, int* where) {
#if __CUDA_ARCH__ >= 800 && !TD_FLOAT64
  const real least = float_from_bits(__reduce_min_sync(ALL_LANES, float_bits(value)));
#elif __CUDA_ARCH__ >= 800
  const u32 high = __reduce_min_sync(ALL_LANES, (u32)__double2hiint(value));
  const u32 low = __reduce_min_sync(ALL_LANES, (u32)__double2hiint(value) == high ? (u32)__double2loint(value) : ~0u);
  const real least = __hiloint2double(high, low);
#else
  real least = value;
  TD_UNROLL
  for (int gap = TD_TEAM_SIZE / 2; gap > 0; gap /= 2) least = fmin(least, __shfl_xor_sync(ALL_LANES, least, gap));
#endif
  *where = __ffs(team_ballot(team, value == least)) - 1;
  return least;
}

#else

typedef struct {
  int lane;
  TD_LOCAL real* reals;
  TD_LOCAL u32* words;
} Team;

#define TD_TEAM(name, group_size)                                                                        \
  TD_SHARED real name##_reals[group_size] __attribute__((aligned(16)));                                  \
  TD_SHARED u32 name##_words[group_size] __attribute__((aligned(16)));                                   \
  const Team name = {local_id() % TD_TEAM_SIZE, name##_reals + local_id() / TD_TEAM_SIZE * TD_TEAM_SIZE, \
                     name##_words + local_id() / TD_TEAM_SIZE * TD_TEAM_SIZE}

// The first barrier lets slower lanes finish reading what the previous call published.
TD_FUNCTION void team_publish(Team team, real value) {
  barrier(CLK_LOCAL_MEM_FENCE);
  team.reals[team.lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
}

TD_FUNCTION void team_publish_u32(Team team, u32 value) {
  barrier(CLK_LOCAL_MEM_FENCE);
  team.words[team.lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
}

TD_FUNCTION real team_broadcast(Team team, real value, int from) {
  team_publish(team, value);
  return team.reals[from];
}

TD_FUNCTION u32 team_broadcast_u32(Team team, u32 value, int from) {
  team_publish_u32(team, value);
  return team.words[from];
}

TD_FUNCTION u32 team_ballot(Team team, bool vote) {
  team_publish_u32(team, (u32)vote << team.lane);
  u32 votes = 0;
  TD_UNROLL
  for (int lane = 0; lane < TD_TEAM_SIZE; ++lane) votes |= team.words[lane];
  return votes;
}

TD_FUNCTION bool team_any(Team team, bool vote) { return team_ballot(team, vote) != 0; }

TD_FUNCTION real team_sum(Team team, real value) {
  team_publish(team, value);
  real sums[TD_TEAM_SIZE / 2];
  TD_UNROLL
  for (int i = 0; i < TD_TEAM_SIZE / 2; ++i) sums[i] = team.reals[i] + team.reals[i + TD_TEAM_SIZE / 2];
  TD_UNROLL
  for (int gap = TD_TEAM_SIZE / 4; gap > 0; gap /= 2) {
    TD_UNROLL
    for (int i = 0; i < gap; ++i) sums[i] += sums[i + gap];
  }
  return sums[0];
}

TD_FUNCTION real team_min(Team team, real value, int* where) {
  team_publish(team, value);
  real least = team.reals[0];
  *where = 0;
  TD_UNROLL
  for (int lane = 1; lane < TD_TEAM_SIZE; ++lane) {
    const real other = team.reals[lane];
    *where = other < least ? lane : *where;
    least = fmin(least, other);
  }
  return least;
}

#endif

// In a team kernel, this team's number among all teams.
TD_FUNCTION i64 team_id() { return global_id() / TD_TEAM_SIZE; }

// Whether a team is past the end of the work, as the last ones of a group may be. With one team to a group the answer
// is a constant, which keeps barriers out of a branch; after such a barrier PoCL can send every lane the way of the
// first.
TD_FUNCTION bool is_spare_team(bool is_past_the_end) { return TD_TEAMS_PER_GROUP > 1 && is_past_the_end; }
