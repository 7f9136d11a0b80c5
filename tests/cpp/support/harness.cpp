#include "support/harness.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <sstream>

#include "devices/reference/reference_device.h"
#include "runtime/executor.h"

namespace isobit::testing {

Data encode(const Type& type, const std::vector<double>& values) {
  Data data(type.bytes());
  for (Index i = 0; i < type.elements(); ++i) Tensor(type, data.data()).set(i, values.at(i));
  return data;
}

std::vector<double> decode(const Type& type, const Data& data) {
  std::vector<double> values(type.elements());
  const ConstTensor tensor(type, data.data());
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = tensor.get<double>(i);
  return values;
}

std::vector<Data> run(const Program& program, const std::vector<Data>& inputs) {
  const Buffer activations(program.activation_bytes);
  Executor executor(program, activations.data());
  for (std::size_t i = 0; i < inputs.size(); ++i) executor.bind_input(i, inputs[i].data());
  std::vector<Data> outputs;
  for (const Type& type : program.outputs) {
    // Not zeros, which a kernel that skips an element might get away with.
    std::byte* memory = outputs.emplace_back(type.bytes(), std::byte{0x5A}).data();
    executor.bind_output(outputs.size() - 1, memory);
  }
  Interrupt interrupt;
  executor.run(interrupt);
  return outputs;
}

std::vector<double> run_reference(const Graph& graph,
                                  const std::vector<std::vector<double>>& inputs) {
  const Program program = build_program(graph, *make_reference_device());
  std::vector<Data> encoded;
  encoded.reserve(inputs.size());
  for (const auto& values : inputs)
    encoded.push_back(encode(program.inputs[encoded.size()], values));
  return decode(program.outputs[0], run(program, encoded)[0]);
}

void check_property(int cases, const std::function<void()>& property) {
  rc::detail::TestParams parameters = rc::detail::configuration().testParams;
  if (std::getenv("RC_PARAMS") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
    parameters.seed = 1;
    parameters.maxSuccess = cases;
  }
  const std::string name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const rc::detail::TestResult result = rc::detail::checkTestable(
      [&] { property(); }, rc::detail::TestMetadata{name, name}, parameters);
  if (!result.is<rc::detail::SuccessResult>()) {
    std::ostringstream message;
    rc::detail::printResultMessage(result, message);
    ADD_FAILURE() << "with seed " << parameters.seed << ": " << message.str();
  }
}

}  // namespace isobit::testing
