// The collector `join`, with a lane for each query.

#include "neighbors/gpu/collectors/join/hooks.cl"
// The walk calls the hooks.
#include "neighbors/gpu/walk/packet.cl"
// The kernel comes last, since it calls all of the above.
#include "neighbors/gpu/walk/walk.cl"
