#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/result.h"

namespace tandem {

// Throws unless `path` can be written and is none of the `inputs`. Call it before long work.
void check_output(const std::filesystem::path& path, const std::vector<std::filesystem::path>& inputs = {});

// create_result() for this rank's own file, which appears only if every rank's file has been written.
std::unique_ptr<ResultWriter> create_own_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                std::vector<ResultPart> parts, const Cluster& cluster);

}  // namespace tandem
