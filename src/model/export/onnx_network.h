#pragma once

#include "model/export/onnx_graph.h"
#include "tandem/nn/network.h"

namespace tandem {

// Adds a network's operators to the graph, in the precision `type`. Takes scaled inputs and returns the outputs.
std::string add_network(OnnxGraph& graph, const Network& network, OnnxGraph::Type type, const std::string& inputs);

}  // namespace tandem
