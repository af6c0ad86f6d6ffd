#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/types.h"

namespace tandem {

struct OnnxAttributes {
  std::map<std::string, Index> integers = {};
  std::map<std::string, std::vector<Index>> lists = {};
  std::map<std::string, std::string> graphs = {};  // As bytes.
};

// Builds an ONNX model of operator set 13. Functions take and return values by their names in the graph.
class OnnxGraph {
 public:
  enum class Type { float32 = 1, int64 = 7, string = 8, float64 = 11 };

  // The graph's inputs and outputs have any number of rows, each of `row_shape`.
  std::string input(const std::string& name, Type type, const std::vector<Index>& row_shape);
  void output(const std::string& name, const std::string& value, Type type, const std::vector<Index>& row_shape);

  std::string constant(Type type, const std::vector<Index>& shape, const std::vector<double>& values);
  std::string constant(const std::vector<Index>& values);
  std::string constant(const std::vector<std::string>& values);

  std::string apply(std::string_view operation, const std::vector<std::string>& inputs,
                    const OnnxAttributes& attributes = {});
  std::string cast(const std::string& value, Type type);
  // The `count` entries from `first` along an axis.
  std::string slice(const std::string& value, Index axis, Index first, Index count);

  // A loop along the first axis of the sequences. step(state, an entry of each sequence) gives the next state.
  using Step = std::function<std::string(const std::string&, const std::vector<std::string>&)>;
  std::string fold(Type type, const std::string& start, std::vector<std::string> sequences, const Step& step);

  // The file's bytes, with `entries` as its metadata.
  std::string model(const std::map<std::string, std::string>& entries) const;

 private:
  std::string add_tensor(Type type, const std::vector<Index>& shape, const std::string& data_fields);
  void add_node(std::string_view operation, const std::vector<std::string>& inputs, const std::string& output,
                const OnnxAttributes& attributes);

  std::string graph_;
  Index values_ = 0;
};

}  // namespace tandem
