#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "arrays.h"
#include "isobit/isobit.h"
#include "reports.h"
#include "runner.h"

namespace isobit::python {
namespace {

using nb::literals::operator""_a;

/// Holds an object's bytes in place: a `bytearray` cannot be resized while they are borrowed.
class BorrowedBytes {
 public:
  explicit BorrowedBytes(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;
  ~BorrowedBytes() { PyBuffer_Release(&buffer_); }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(buffer_.buf), static_cast<std::size_t>(buffer_.len)};
  }

 private:
  Py_buffer buffer_{};
};

template <class Source>
std::unique_ptr<Runner> load_without_gil(const Source& source, const Options& options) {
  const nb::gil_scoped_release released;
  return std::make_unique<Runner>(load(source, options));
}

std::unique_ptr<Runner> load_model(nb::handle source, std::string device, int threads,
                                   std::optional<std::map<std::string, Shape>> shapes,
                                   std::optional<std::int64_t> batch,
                                   std::optional<std::string> signature) {
  if (batch == 0) throw Error(ErrorCode::InvalidArgument, "a batch cannot be 0");
  const Options options{.device = std::move(device),
                        .threads = threads,
                        .shapes = std::move(shapes).value_or(Options().shapes),
                        .batch = batch.value_or(0),
                        .signature = std::move(signature).value_or("")};
  // Checked first, as `bytes` and `numpy.str_` pass for both a path and a buffer.
  if (!nb::isinstance<nb::str>(source) && PyObject_CheckBuffer(source.ptr()) != 0) {
    return load_without_gil(BorrowedBytes(source).bytes(), options);
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) {
    throw Error(ErrorCode::InvalidArgument,
                std::string("load() takes a path or a model's bytes, not ") +
                    nb::inst_name(source).c_str());
  }
  return load_without_gil(path, options);
}

void raise_as_python_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // A message may quote a path, or a name from a damaged file, that is not UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    const nb::object type = nb::module_::import_("isobit._error").attr("Error");
    PyErr_SetObject(type.ptr(), type(message, error.code()).ptr());
  }
}

void define_errors(nb::module_& module) {
  nb::enum_<ErrorCode>(module, "ErrorCode", "The kind of an `Error`.")
      .value("INVALID_ARGUMENT", ErrorCode::InvalidArgument)
      .value("IO", ErrorCode::Io)
      .value("INVALID_MODEL", ErrorCode::InvalidModel)
      .value("UNSUPPORTED", ErrorCode::Unsupported)
      .value("LIMIT_EXCEEDED", ErrorCode::LimitExceeded)
      .value("OUT_OF_MEMORY", ErrorCode::OutOfMemory)
      .value("CANCELLED", ErrorCode::Cancelled)
      .value("DEADLINE_EXCEEDED", ErrorCode::DeadlineExceeded);
  nb::register_exception_translator(&raise_as_python_error);
}

/// The signature of a method that takes a model's inputs.
std::string taking_inputs(const std::string& name, const std::string& result,
                          const std::string& keywords = "") {
  return "def " + name +
         "(self, inputs: numpy.typing.ArrayLike"
         " | collections.abc.Sequence[numpy.typing.ArrayLike]"
         " | collections.abc.Mapping[str, numpy.typing.ArrayLike], /" +
         keywords + ") -> " + result;
}

/// The methods that a model and a request share.
template <class Class>
void define_running(nb::class_<Class>& type) {
  const std::string run = taking_inputs("run", "list[numpy.typing.NDArray[typing.Any]]",
                                        ", *, timeout: float | None = None");
  type.def("run", &Class::run, nb::arg().none(), nb::kw_only(), "timeout"_a = nb::none(),
           nb::sig(run.c_str()),
           "Runs the model on an array, a list of arrays in order, or a dict by name.\n\n"
           "Returns new arrays, in the order of `outputs`. No input is cast to another type.\n"
           "A run that takes more than `timeout` seconds stops with DEADLINE_EXCEEDED.")
      .def("profile", &Class::profile, nb::arg().none(),
           nb::sig(taking_inputs("profile", "list[isobit._core.LayerProfile]").c_str()),
           "Runs the model once, on inputs as `run` takes them, and times each kernel.");
}

void define_request(nb::module_& module) {
  nb::class_<ArrayRequest> type(
      module, "Request",
      "One caller's use of a model. State lasts from run to run. One thread runs it at a time.");
  define_running(type);
  type.def("dump", &ArrayRequest::dump, nb::arg().none(),
           nb::sig(taking_inputs("dump", "list[isobit._core.LayerOutput]").c_str()),
           "Runs the model once, and gives the output of each layer outside loops and branches.")
      .def("reset", &ArrayRequest::reset, "Returns the state to its initial value.")
      .def("cancel", &ArrayRequest::cancel,
           "Stops the run in progress, or else the next, with CANCELLED. Any thread may call it.");
}

void define_model(nb::module_& module) {
  nb::class_<Runner> type(module, "Model",
                          "A compiled model. Several threads may run it at once. Each run starts "
                          "from the initial state.");
  define_running(type);
  type.def_prop_ro("inputs", [](const Runner& runner) { return runner.model().inputs(); })
      .def_prop_ro("outputs", [](const Runner& runner) { return runner.model().outputs(); })
      .def_prop_ro("summary", [](const Runner& runner) { return runner.model().summary(); })
      .def_prop_ro("placement", [](const Runner& runner) { return runner.model().placement(); })
      .def(
          "metadata",
          [](const Runner& runner, std::string_view name) {
            const auto entry = runner.model().metadata(name);
            return nb::bytes(entry.data(), entry.size());
          },
          "name"_a, "An entry of the file's metadata table. Empty if there is none.")
      .def_prop_ro(
          "compilations", [](const Runner& runner) { return runner.model().compilations(); },
          "How many programs have been compiled so far. A new input shape costs one.")
      .def(
          "request",
          [](const Runner& runner) { return std::make_unique<ArrayRequest>(runner.model()); },
          "A new request, which keeps the model's state between runs and can be cancelled.")
      .def("__repr__", [](nb::handle self) {
        return nb::str("Model(inputs={0.inputs}, outputs={0.outputs})").format(self);
      });
}

}  // namespace

NB_MODULE(_core, module) {
  import_numpy();
  define_errors(module);
  define_reports(module);
  define_request(module);
  define_model(module);

  const Options defaults;
  module.def(
      "load", &load_model, "source"_a.none(), nb::kw_only(), "device"_a = defaults.device,
      "threads"_a = defaults.threads, "shapes"_a = nb::none(), "batch"_a = nb::none(),
      "signature"_a = nb::none(),
      nb::sig("def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview, *,"
              " device: str = 'cpu', threads: int = 0,"
              " shapes: collections.abc.Mapping[str, collections.abc.Sequence[int]] | None = None,"
              " batch: int | None = None, signature: str | None = None) -> isobit._core.Model"),
      "Reads, verifies and compiles a model, from a path or from its bytes.\n\n"
      "`threads` is the most that a run may use. 0 takes what the process is allowed.\n"
      "`shapes` gives inputs their shapes by name, and `batch` their first dimension.\n"
      "`signature` names the entry point, out of `summary.signatures`.");
  module.def("devices", &devices, "The devices on this machine.");
  module.def("version", &version, "The library's version.");
}

}  // namespace isobit::python
