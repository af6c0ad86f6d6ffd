// A protocol buffer is a run of numbered fields. The numbers are those of onnx.proto.

#include "model/export/onnx_graph.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "tandem/core/version.h"

namespace tandem {
namespace {

namespace model_proto {
constexpr int ir_version = 1, producer = 2, producer_version = 3, graph = 7, operator_set = 8, metadata = 14;
constexpr int set_version = 2, key = 1, value = 2;
}  // namespace model_proto
namespace graph_proto {
constexpr int node = 1, name = 2, initializer = 5, input = 11, output = 12;
}
namespace node_proto {
constexpr int input = 1, output = 2, operation = 4, attribute = 5;
}
namespace attribute_proto {
constexpr int name = 1, integer = 3, graph = 6, integers = 8, type = 20;
constexpr int is_integer = 2, is_graph = 5, is_integers = 7;
}  // namespace attribute_proto
namespace tensor_proto {
constexpr int dimension = 1, type = 2, string = 6, name = 8, raw_data = 9;
}
namespace value_proto {
constexpr int name = 1, type = 2, tensor_type = 1, element_type = 1, shape = 2, dimension = 1, size = 1, symbol = 2;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string field(int number, Index value) { return varint(number << 3) + varint(value); }
std::string field(int number, std::string_view bytes) {
  return (varint(number << 3 | 2) + varint(bytes.size())).append(bytes);
}

template <class T>
std::string fields(int number, const std::vector<T>& values) {
  std::string bytes;
  for (const T& value : values) bytes += field(number, value);
  return bytes;
}

template <class T>
std::string raw_data(const std::vector<T>& values) {
  return field(tensor_proto::raw_data, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

std::string value_info(const std::string& value, OnnxGraph::Type element, const std::vector<Index>& row_shape) {
  using namespace value_proto;
  std::string dimensions = field(dimension, field(symbol, "rows"));
  for (const Index extent : row_shape) dimensions += field(dimension, field(size, extent));
  return field(name, value) +
         field(type, field(tensor_type, field(element_type, static_cast<Index>(element)) + field(shape, dimensions)));
}

std::string shapeless_value_info(const std::string& value, OnnxGraph::Type element) {
  using namespace value_proto;
  return field(name, value) + field(type, field(tensor_type, field(element_type, static_cast<Index>(element))));
}

}  // namespace

std::string OnnxGraph::input(const std::string& name, Type type, const std::vector<Index>& row_shape) {
  graph_ += field(graph_proto::input, value_info(name, type, row_shape));
  return name;
}

void OnnxGraph::output(const std::string& name, const std::string& value, Type type,
                       const std::vector<Index>& row_shape) {
  add_node("Identity", {value}, name, {});
  graph_ += field(graph_proto::output, value_info(name, type, row_shape));
}

std::string OnnxGraph::constant(Type type, const std::vector<Index>& shape, const std::vector<double>& values) {
  return add_tensor(
      type, shape,
      type == Type::float64 ? raw_data(values) : raw_data(std::vector<float>(values.begin(), values.end())));
}

std::string OnnxGraph::constant(const std::vector<Index>& values) {
  return add_tensor(Type::int64, {std::ssize(values)}, raw_data(values));
}

std::string OnnxGraph::constant(const std::vector<std::string>& values) {
  return add_tensor(Type::string, {std::ssize(values)}, fields(tensor_proto::string, values));
}

std::string OnnxGraph::apply(std::string_view operation, const std::vector<std::string>& inputs,
                             const OnnxAttributes& attributes) {
  std::string name = fmt::format("{}_{}", operation, values_++);
  add_node(operation, inputs, name, attributes);
  return name;
}

std::string OnnxGraph::cast(const std::string& value, Type type) {
  return apply("Cast", {value}, {.integers = {{"to", static_cast<Index>(type)}}});
}

std::string OnnxGraph::slice(const std::string& value, Index axis, Index first, Index count) {
  return apply("Slice", {value, constant(std::vector{first}), constant(std::vector{first + count}),
                         constant(std::vector{axis})});
}

std::string OnnxGraph::fold(Type type, const std::string& start, std::vector<std::string> sequences, const Step& step) {
  const std::string outer = std::exchange(graph_, field(graph_proto::name, fmt::format("step_{}", values_++)));
  const auto add_input = [&] {
    std::string name = fmt::format("argument_{}", values_++);
    graph_ += field(graph_proto::input, shapeless_value_info(name, type));
    return name;
  };
  const std::string state = add_input();
  std::vector<std::string> entries(sequences.size());
  std::ranges::generate(entries, add_input);
  const std::string next = step(state, entries);
  graph_ += field(graph_proto::output, shapeless_value_info(next, type));
  const OnnxAttributes attributes{.integers = {{"num_scan_inputs", std::ssize(entries)}},
                                  .graphs = {{"body", std::exchange(graph_, outer)}}};
  sequences.insert(sequences.begin(), start);
  return apply("Scan", sequences, attributes);
}

std::string OnnxGraph::model(const std::map<std::string, std::string>& entries) const {
  using namespace model_proto;
  std::string bytes = field(ir_version, 7) + field(producer, "Tandem") + field(producer_version, version()) +
                      field(graph, field(graph_proto::name, "tandem") + graph_) +
                      field(operator_set, field(set_version, 13));
  for (const auto& [name, text] : entries) bytes += field(metadata, field(key, name) + field(value, text));
  if (bytes.size() > INT32_MAX)
    fail<DataError>("the model takes {}, and an ONNX file holds 2 GiB", describe_bytes(bytes.size()));
  return bytes;
}

std::string OnnxGraph::add_tensor(Type type, const std::vector<Index>& shape, const std::string& data_fields) {
  std::string name = fmt::format("constant_{}", values_++);
  graph_ += field(graph_proto::initializer, fields(tensor_proto::dimension, shape) +
                                                field(tensor_proto::type, static_cast<Index>(type)) +
                                                field(tensor_proto::name, name) + data_fields);
  return name;
}

void OnnxGraph::add_node(std::string_view operation, const std::vector<std::string>& inputs, const std::string& output,
                         const OnnxAttributes& attributes) {
  using namespace attribute_proto;
  std::string node =
      fields(node_proto::input, inputs) + field(node_proto::output, output) + field(node_proto::operation, operation);
  for (const auto& [key, value] : attributes.integers) {
    node += field(node_proto::attribute, field(name, key) + field(integer, value) + field(type, is_integer));
  }
  for (const auto& [key, values] : attributes.lists) {
    node += field(node_proto::attribute, field(name, key) + fields(integers, values) + field(type, is_integers));
  }
  for (const auto& [key, bytes] : attributes.graphs) {
    node += field(node_proto::attribute, field(name, key) + field(graph, bytes) + field(type, is_graph));
  }
  graph_ += field(graph_proto::node, node);
}

}  // namespace tandem
