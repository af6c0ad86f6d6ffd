#pragma once

#include "output/console.h"
#include "output/recording.h"
#include "tandem/cluster/cluster.h"

namespace tandem::cli {

// What a running command is given: the processes that share its work, and where it reports.
struct Context {
  const Cluster& ranks;
  Console& console;
  Recording& recording;
};

}  // namespace tandem::cli
