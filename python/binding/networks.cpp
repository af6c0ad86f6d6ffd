#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/images.h"
#include "tandem/nn/objective.h"

namespace tandem::python {
namespace {

using Shape = std::tuple<Index, Index, Index>;

Shape as_tuple(const ImageShape& shape) { return {shape.height, shape.width, shape.channels}; }

}  // namespace

void bind_networks(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def(
          "__init__",
          [](Network* self, std::string_view text, const Shape& input, std::string_view dtype, const Device& device) {
            new (self) Network(text, std::make_from_tuple<ImageShape>(input), parse_dtype(dtype), device);
          },
          WithoutGil())
      .def_prop_ro("input_shape", [](const Network& network) { return as_tuple(network.input_shape()); })
      .def_prop_ro("takes_images", [](const Network& network) { return network.takes_images(); })
      .def_prop_ro("outputs", &Network::outputs)
      .def_prop_ro("parameters", [](const Network& network) { return network.parameters(); })
      .def(
          "initialize",
          [](const Network& network, std::string_view name, std::uint64_t seed, double low, double high) {
            network.initialize(seed, parse_initializer(name), low, high);
          },
          WithoutGil())
      .def("__call__", nb::overload_cast<const Matrix&>(&Network::operator(), nb::const_), WithoutGil())
      .def("__str__", [](const Network& network) { return to_string(network); });

  nb::class_<NetworkObjective>(module, "Objective")
      .def(
          "__init__",
          [](NetworkObjective* self, const Network& network, const Matrix& inputs, const Matrix& targets,
             std::string_view loss, double l2, double delta, std::vector<double> weights) {
            new (self)
                NetworkObjective(network, inputs, targets, {parse_loss(loss), l2, false, delta, std::move(weights)});
          },
          WithoutGil())
      .def(
          "value", [](NetworkObjective& objective, const Matrix& weights) { return value_of(objective, weights); },
          WithoutGil())
      .def(
          "gradient",
          [](NetworkObjective& objective, const Matrix& weights) { return gradient_of(objective, weights); },
          WithoutGil())
      .def(
          "set_curvature",
          [](NetworkObjective& objective, const Matrix& weights, std::string_view form) {
            objective.set_curvature(weights, {}, parse_curvature_form(form));
          },
          WithoutGil())
      .def(
          "gauss_newton",
          [](NetworkObjective& objective, const Matrix& direction) {
            return column_sums(objective.gauss_newton(direction));
          },
          WithoutGil())
      .def("jacobian_product", &NetworkObjective::jacobian_product, WithoutGil());

  module.def(
      "pixel_order_of",
      [](const std::vector<Index>& axes, const std::optional<Shape>& shape) {
        return to_string(
            pixel_order_of(axes, shape ? std::optional(std::make_from_tuple<ImageShape>(*shape)) : std::nullopt));
      },
      nb::arg(), nb::arg().none());
  module.def("read_network_config", [](const std::filesystem::path& path) {
    const NetworkDescription network = read_network_config(path);
    return std::tuple(network.text, as_tuple(network.input));
  });
}

}  // namespace tandem::python
