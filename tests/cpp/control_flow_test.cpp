#include <gtest/gtest.h>

#include <thread>

#include "devices/cpu/cpu_device.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/layout.h"
#include "passes/passes.h"
#include "runtime/executor.h"
#include "support/harness.h"

namespace isobit::testing {
namespace {

using Values = std::vector<double>;
using enum Binary::Kind;

/// The builder has no oracle, so whatever builds here is nested, not unrolled.
class ControlFlow : public ::testing::Test {
 protected:
  ControlFlow() { b.begin_source({"node", "op"}); }

  ValueId number(double value) { return b.scalar(value, DType::Float32); }

  Program compile(const ValueIds& outputs) {
    for (const ValueId value : outputs) b.output("", value);
    optimize(graph_);
    return build_program(graph_, *cpu::make_device(1));
  }

  static std::vector<Values> results(const Program& program, const std::vector<Values>& inputs) {
    std::vector<Data> encoded;
    encoded.reserve(inputs.size());
    for (const Values& values : inputs)
      encoded.push_back(encode(program.inputs[encoded.size()], values));
    std::vector<Values> decoded;
    for (const Data& data : run(program, encoded))
      decoded.push_back(decode(program.outputs[decoded.size()], data));
    return decoded;
  }

  Program endless_loop() {
    const ValueId yes = b.scalar(1, DType::Bool);
    return compile(loop(b, {}, yes, {number(0)}, [&](ValueId /*number*/, const ValueIds& carried) {
      return Turn{yes, {binary(b, Add, carried[0], number(1))}};
    }));
  }

  static ErrorCode failure_of(const Program& program, Interrupt& interrupt) {
    const Buffer activations(program.activation_bytes);
    Executor executor(program, activations.data());
    float output = 0;
    executor.bind_output(0, reinterpret_cast<std::byte*>(&output));
    try {
      executor.run(interrupt);
    } catch (const Error& error) {
      return error.code();
    }
    throw std::logic_error("the run ended");
  }

  Graph graph_;
  Builder b{graph_};  // NOLINT(readability-identifier-naming)
};

TEST_F(ControlFlow, AnUntakenBranchRunsNoTask) {
  const ValueId condition = b.input("", {DType::Bool, {}});
  const ValueId x = b.input("", {DType::Float32, {2}});
  const ValueId index = b.input("", {DType::Int32, {2}});
  const Program program = compile(if_else(
      b, condition, [&] { return ValueIds{b.add(Gather{0}, {x, index})}; },
      [&] { return ValueIds{x}; }));
  EXPECT_EQ(results(program, {{1}, {5, 6}, {1, 0}})[0], (Values{6, 5}));
  // The gather would fail on these indices.
  EXPECT_EQ(results(program, {{0}, {5, 6}, {9, 9}})[0], (Values{5, 6}));
  EXPECT_THROW(results(program, {{1}, {5, 6}, {9, 9}}), Error);
}

TEST_F(ControlFlow, CarriedValuesMayTradePlaces) {
  const ValueId turns = b.input("", {DType::Int64, {}});
  const ValueId yes = b.scalar(1, DType::Bool);
  const Program fibonacci = compile(
      loop(b, turns, yes, {number(0), number(1)}, [&](ValueId /*number*/, const ValueIds& pair) {
        return Turn{yes, {pair[1], binary(b, Add, pair[0], pair[1])}};
      }));
  EXPECT_EQ(results(fibonacci, {{10}}), (std::vector<Values>{{55}, {89}}));
  EXPECT_EQ(results(fibonacci, {{0}}), (std::vector<Values>{{0}, {1}}));
}

TEST_F(ControlFlow, NestedLoopsKeepWhatTheyCaptureAndStack) {
  const ValueId x = binary(b, Mul, b.input("", {DType::Float32, {}}), number(2));
  const ValueId yes = b.scalar(1, DType::Bool);
  const auto inner = [&](ValueId /*number*/, const ValueIds& sum) {
    return Turn{yes,
                {binary(b, Sub, binary(b, Add, binary(b, Add, sum[0], x), number(7)), number(7))}};
  };
  const ValueIds outputs =
      loop(b, b.scalar(5, DType::Int64), yes, {number(0)}, [&](ValueId turn, const ValueIds& sum) {
        const ValueId next = loop(b, turn, yes, sum, inner)[0];
        return Turn{yes, {next}, {binary(b, Mul, next, number(10))}};
      });
  const Program program = compile({binary(b, Add, outputs[1], number(1))});
  EXPECT_EQ(results(program, {{1}})[0], (Values{1, 21, 61, 121, 201}));
}

TEST_F(ControlFlow, ADeadlineStopsAnEndlessLoop) {
  Interrupt interrupt{.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(5)};
  EXPECT_EQ(failure_of(endless_loop(), interrupt), ErrorCode::DeadlineExceeded);
}

TEST_F(ControlFlow, AnotherThreadCancelsAnEndlessLoop) {
  const Program program = endless_loop();
  Interrupt interrupt;
  const std::jthread canceller([&] { interrupt.is_cancelled = true; });
  EXPECT_EQ(failure_of(program, interrupt), ErrorCode::Cancelled);
  EXPECT_FALSE(interrupt.is_cancelled);
}

}  // namespace
}  // namespace isobit::testing
