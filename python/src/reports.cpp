#include "reports.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>
#include <vector>

#include "arrays.h"
#include "isobit/error.h"
#include "isobit/report.h"
#include "isobit/tensor.h"

namespace isobit::python {
namespace {

using nb::literals::operator""_a;

/// A `__repr__` that shows the class's name and these attributes.
auto repr_of(std::vector<const char*> attributes) {
  return [attributes = std::move(attributes)](nb::handle self) {
    nb::list fields;
    for (const char* name : attributes)
      fields.append(nb::str("{}={!r}").format(name, self.attr(name)));
    return nb::str("{}({})").format(self.type().attr("__qualname__"),
                                    nb::str(", ").attr("join")(fields));
  };
}

nb::object quantize(const TensorInfo& tensor, nb::handle values) {
  const Array given = Array::from(values);
  if (!given.holds_real_numbers()) {
    throw Error(ErrorCode::InvalidArgument,
                "quantize() takes real numbers, not " + given.dtype_name());
  }
  const Array real = given.dense(DType::Float32);
  const Array stored = Array::allocate(tensor.dtype, real.shape());
  tensor.quantize(real.elements<const float>(), stored.bytes());
  return stored.object();
}

nb::object dequantize(const TensorInfo& tensor, nb::handle values) {
  const Array given = Array::from(values);
  if (!given.holds(tensor.dtype)) {
    throw Error(ErrorCode::InvalidArgument, "dequantize() of '" + tensor.name + "' takes " +
                                                std::string(to_string(tensor.dtype)) + ", not " +
                                                given.dtype_name());
  }
  const Array stored = given.dense(tensor.dtype);
  const Array real = Array::allocate(DType::Float32, stored.shape());
  tensor.dequantize(stored.bytes(), real.elements<float>());
  return real.object();
}

void define_tensor_info(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo", "Describes one input or output of a model.")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro(
          "shape", [](const TensorInfo& tensor) { return nb::tuple(nb::cast(tensor.shape)); },
          nb::sig("def shape(self) -> tuple[int, ...]"),
          "For the shapes that the model was loaded with. -1 where only a run settles a size.")
      .def_prop_ro(
          "declared_shape",
          [](const TensorInfo& tensor) -> nb::object {
            if (!tensor.declared_shape) return nb::none();
            return nb::tuple(nb::cast(*tensor.declared_shape));
          },
          nb::sig("def declared_shape(self) -> tuple[int, ...] | None"),
          "The shape in the file. An input takes any size at -1, and any shape if this is None.")
      .def_prop_ro(
          "dtype", [](const TensorInfo& tensor) { return numpy_dtype(tensor.dtype); },
          nb::sig("def dtype(self) -> numpy.dtype[typing.Any]"))
      .def_ro("scale", &TensorInfo::scale,
              "real = scale * (stored - zero_point). 0 if the tensor is not quantised.")
      .def_ro("zero_point", &TensorInfo::zero_point)
      .def("quantize", &quantize, "real"_a.none(),
           nb::sig("def quantize(self, real: numpy.typing.ArrayLike)"
                   " -> numpy.typing.NDArray[typing.Any]"),
           "Converts real values of any shape to the tensor's type, by way of float32.\n\n"
           "Values out of range saturate, and NaN gives the zero point.")
      .def("dequantize", &dequantize, "stored"_a.none(),
           nb::sig("def dequantize(self, stored: numpy.typing.ArrayLike)"
                   " -> numpy.typing.NDArray[numpy.float32]"),
           "Converts values of the tensor's type to the real values that they stand for.")
      .def("__repr__", repr_of({"name", "shape", "dtype", "scale", "zero_point"}));
}

void define_placement(nb::module_& module) {
  nb::class_<Placement> placement(
      module, "Placement",
      "Which device runs each node, and whether the result is the same everywhere.");
  nb::class_<Placement::Node>(placement, "Node")
      .def_ro("name", &Placement::Node::name)
      .def_ro("op", &Placement::Node::op, "The file's name for the op.")
      .def_ro("device", &Placement::Node::device, "Empty if the node was folded away.")
      .def("__repr__", repr_of({"name", "op", "device"}));
  placement.def_ro("nodes", &Placement::nodes)
      .def_ro("exact", &Placement::exact,
              "Whether every device, instruction set and thread count gives the same bytes.")
      .def_ro("first_inexact_node", &Placement::first_inexact_node, "Empty for an exact model.")
      .def("__repr__", repr_of({"exact", "first_inexact_node", "nodes"}));
}

}  // namespace

void define_reports(nb::module_& module) {
  define_tensor_info(module);
  define_placement(module);

  nb::class_<Summary>(module, "Summary", "What a model holds and what it costs to run.")
      .def_ro("format", &Summary::format)
      .def_ro("ops", &Summary::ops, "Node counts, by the file's own op names.")
      .def_ro("multiply_adds", &Summary::multiply_adds, "Of convolutions and matrix products.")
      .def_ro("constant_bytes", &Summary::constant_bytes, "Weights and tables, before packing.")
      .def_ro("activation_bytes", &Summary::activation_bytes, "Working memory of one run.")
      .def_ro("threads", &Summary::threads, "The most that one run uses.")
      .def_ro("signatures", &Summary::signatures, "The file's named entry points.")
      .def_ro("has_state", &Summary::has_state, "Whether a request carries values between runs.")
      .def_ro("is_compiled", &Summary::is_compiled,
              "False if a shape is open or depends on data. The costs are then 0.")
      .def("__repr__",
           repr_of({"format", "ops", "multiply_adds", "constant_bytes", "activation_bytes",
                    "threads", "signatures", "has_state", "is_compiled"}));

  nb::class_<LayerOutput>(module, "LayerOutput", "What one layer computed in one run.")
      .def_ro("nodes", &LayerOutput::nodes, "The nodes in the file that the layer stands for.")
      .def_ro("op", &LayerOutput::op, "The file's names for their ops, joined by '+'.")
      .def_ro("tensor", &LayerOutput::tensor,
              "As Isobit holds it: images are channels-last, and 8-bit activations are int8.")
      .def_prop_ro(
          "values",
          [](const LayerOutput& layer) {
            return Array::copy_of(layer.tensor.dtype, layer.tensor.shape, layer.bytes).object();
          },
          nb::sig("def values(self) -> numpy.typing.NDArray[typing.Any]"),
          "A new array of the stored values.")
      .def("__repr__", repr_of({"nodes", "op", "tensor"}));

  nb::class_<LayerProfile>(module, "LayerProfile", "The cost of one kernel in one run.")
      .def_ro("nodes", &LayerProfile::nodes, "The nodes in the file that the kernel stands for.")
      .def_ro("op", &LayerProfile::op, "The file's names for their ops, joined by '+'.")
      .def_ro("kernel", &LayerProfile::kernel, "What the device chose.")
      .def_ro("output", &LayerProfile::output, "Type and shape.")
      .def_ro("task", &LayerProfile::task, "Layers that share a task run together, band by band.")
      .def_ro("multiply_adds", &LayerProfile::multiply_adds)
      .def_ro("seconds", &LayerProfile::seconds)
      .def("__repr__",
           repr_of({"nodes", "op", "kernel", "output", "task", "multiply_adds", "seconds"}));

  nb::class_<DeviceInfo>(module, "DeviceInfo", "A device on this machine.")
      .def_ro("name", &DeviceInfo::name, "As `load` takes it.")
      .def_ro("description", &DeviceInfo::description)
      .def("__repr__", repr_of({"name", "description"}));
}

}  // namespace isobit::python
