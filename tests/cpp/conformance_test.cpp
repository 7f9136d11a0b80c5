// Holds every device, after the passes, to the reference on the graph as it was built. Integer
// graphs must give the same bytes. Float graphs must be close, and the same for every plan.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "devices/cpu/cpu_device.h"
#include "devices/cpu/instruction_sets.h"
#include "devices/reference/reference_device.h"
#include "graph/compose/layout.h"
#include "passes/passes.h"
#include "support/random_graph.h"

namespace isobit::testing {
namespace {

/// Set-ups of one device, which must all give the same bytes.
using Family = std::vector<std::shared_ptr<const Device>>;

Family cpu_plans(const cpu::KernelSet& kernels) {
  // Tiny caches force many bands, and a reward for meeting forces threads on the smallest layer.
  return {cpu::make_device(kernels, {.threads = 1, .cache_bytes = 1 << 20}),
          cpu::make_device(kernels, {.threads = 1, .cache_bytes = 1 << 12}),
          cpu::make_device(kernels, {.threads = 2, .cache_bytes = 1 << 14, .sync_cycles = -1e3}),
          cpu::make_device(kernels, {.threads = 3, .cache_bytes = 1 << 20, .sync_cycles = -1e9})};
}

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = [] {
    std::vector<Family> all = {{make_reference_device()}};
    for (const cpu::KernelSet* kernels : cpu::supported_kernel_sets())
      all.push_back(cpu_plans(*kernels));
    return all;
  }();
  return kFamilies;
}

std::string listing(const Graph& graph) {
  std::string lines;
  for (const Node& node : graph.nodes) {
    lines += text("%{} {} = {}", node.output, graph.type(node.output), name_of(node.op));
    for (const ValueId input : node.inputs) lines += text(" %{} {}", input, graph.type(input));
    lines += "\n";
  }
  return lines;
}

/// A float32 sum of n terms of order 1 errs by about sqrt(n) * 2^-24, and n is at most some
/// thousands. A wrong term would be a thousand times this.
constexpr double kFloatTolerance = 3e-5;

void require_close(const Type& type, const Data& actual, const Data& expected) {
  const std::vector<double> got = decode(type, actual);
  const std::vector<double> wanted = decode(type, expected);
  double largest = 1;
  for (const double value : wanted) largest = std::max(largest, std::abs(value));
  const double tolerance = is_float(type.dtype()) ? kFloatTolerance * largest : 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= tolerance) continue;
    RC_FAIL(text("element {} of {} is {}, not {}", i, type, got[i], wanted[i]));
  }
}

void require_conformance(const RandomGraph& random) {
  const std::vector<Data> expected =
      run(build_program(random.graph(), *make_reference_device()), random.inputs());
  Graph optimized = random.graph();
  optimize(optimized);
  RC_LOG() << listing(optimized);
  for (const Family& family : families()) {
    std::vector<Data> first;
    for (const auto& device : family) {
      RC_LOG() << "on " << device->description() << "\n";
      const Program program = build_program(optimized, *device);
      const std::vector<Data> actual = run(program, random.inputs());
      if (actual == first) continue;
      for (std::size_t i = 0; i < actual.size(); ++i)
        require_close(program.outputs[i], actual[i], expected[i]);
      if (!first.empty()) RC_FAIL("the plan changes the bytes");
      first = actual;
    }
  }
}

class Conformance : public ::testing::TestWithParam<DType> {
 protected:
  static void check_layer(int cases, ValueId (RandomGraph::*layer)(ValueId)) {
    check_property(cases, [&] {
      RandomGraph random(GetParam());
      random.output((random.*layer)(random.image()));
      require_conformance(random);
    });
  }
};

TEST_P(Conformance, DenseConvolutions) { check_layer(100, &RandomGraph::dense_conv); }
TEST_P(Conformance, DepthwiseConvolutions) { check_layer(120, &RandomGraph::depthwise_conv); }
TEST_P(Conformance, FullyConnected) { check_layer(40, &RandomGraph::fully_connected); }
TEST_P(Conformance, MatrixProducts) { check_layer(20, &RandomGraph::matrix_product); }
TEST_P(Conformance, Pools) { check_layer(40, &RandomGraph::pool); }
TEST_P(Conformance, Resizes) { check_layer(30, &RandomGraph::resize); }
TEST_P(Conformance, Arithmetic) { check_layer(80, &RandomGraph::broadcast_arithmetic); }
TEST_P(Conformance, Activations) { check_layer(50, &RandomGraph::activation); }
TEST_P(Conformance, Conversions) { check_layer(30, &RandomGraph::conversion); }
TEST_P(Conformance, Reductions) { check_layer(50, &RandomGraph::reduction); }
TEST_P(Conformance, Softmax) { check_layer(25, &RandomGraph::softmax); }
TEST_P(Conformance, Normalization) { check_layer(25, &RandomGraph::normalization); }
TEST_P(Conformance, ArgMax) { check_layer(25, &RandomGraph::arg_max); }
TEST_P(Conformance, Rearrangements) { check_layer(60, &RandomGraph::rearrangement); }
TEST_P(Conformance, Padding) { check_layer(25, &RandomGraph::padding); }
TEST_P(Conformance, Concatenation) { check_layer(25, &RandomGraph::concatenation); }

TEST_P(Conformance, Networks) {
  check_property(100, [] {
    RandomGraph random(GetParam());
    ValueId x = random.image();
    for (Index layers = draw(2, 6); layers > 0; --layers) {
      x = random.any_layer(x);
      if (one_in(8)) random.output(x);
    }
    random.output(x);
    require_conformance(random);
  });
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         ::testing::Values(DType::Int8, DType::UInt8, DType::Int16, DType::Float32),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(FloatConformance, ChainsOfWinogradLayers) {
  check_property(12, [] {
    RandomGraph random(DType::Float32);
    ValueId x = random.input({draw(1, 2), draw(3, 18), draw(3, 18), draw(14, 34)});
    for (Index layers = draw(1, 2); layers > 0; --layers) x = random.plain_3x3_conv(x);
    random.output(one_in(2) ? x : random.activation(x));
    require_conformance(random);
  });
}

TEST(FloatConformance, ResidualAdditions) {
  check_property(40, [] {
    RandomGraph random(DType::Float32);
    // Some are deep enough to be summed in blocks.
    const ValueId y =
        random.dense_conv(one_in(4) ? random.input({1, 3, 3, draw(760, 1600)}) : random.image());
    if (one_in(5)) random.output(y);
    random.output(random.arithmetic(y, random.input(random.builder().shape(y))));
    require_conformance(random);
  });
}

/// Every kernel set against the reference, on each of `values`, within a few float32 steps.
void expect_function(const Op& op, const Element& from, const Element& to,
                     const std::vector<double>& values) {
  Graph graph;
  Builder b(graph);
  b.output("", b.add(op, {b.input("", {from, {std::ssize(values)}})}, to));
  const std::vector<double> expected = run_reference(graph, {values});
  const std::vector<Data> inputs = {encode(graph.type(0), values)};
  const bool is_same = is_exact(op, graph.types({0}));
  for (const Family& family : families()) {
    const Program program = build_program(graph, *family.front());
    const std::vector<double> actual = decode(program.outputs[0], run(program, inputs)[0]);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      // An exponential turns the rounding of a large argument into a relative error.
      const double relative = 5e-7 * std::clamp(std::abs(values[i]), 1.0, 100.0);
      ASSERT_NEAR(actual[i], expected[i], is_same ? 0 : relative * std::abs(expected[i]) + 1e-7)
          << "at " << values[i] << " on " << family.front()->description();
    }
  }
}

std::vector<double> awkward_floats() {
  const double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> values = {0,   -0.0, infinity, -infinity, std::nan(""), 88.6,
                                3e9, -3e9, 1e30,     -1e30,     1e-40};
  for (int half = -600; half <= 600; ++half) values.push_back(half / 2.0);
  for (int step = -300; step <= 300; ++step)
    values.push_back(std::copysign(std::pow(1.06, std::abs(step)) * 1e-6, step));
  return values;
}

TEST(FloatConformance, FunctionsHoldOverTheWholeRange) {
  for (int kind = 0; kind <= static_cast<int>(Unary::Kind::HardSwish); ++kind) {
    SCOPED_TRACE(kind);
    expect_function(Unary{static_cast<Unary::Kind>(kind), 0.25F, 0.5F}, DType::Float32,
                    DType::Float32, awkward_floats());
  }
  expect_function(Clamp{{-1, 6}}, DType::Float32, DType::Float32, awkward_floats());
}

TEST(FloatConformance, ConversionsAgreeOnTiesInfinitiesAndNan) {
  for (const DType dtype : {DType::Int8, DType::UInt8, DType::Int16, DType::Int32}) {
    SCOPED_TRACE(to_string(dtype));
    expect_function(Cast{}, DType::Float32, dtype, awkward_floats());
    expect_function(Cast{}, dtype, DType::Float32, awkward_floats());
    expect_function(Convert{Ties::ToEven}, DType::Float32, {dtype, 1, 3}, awkward_floats());
    expect_function(Convert{Ties::AwayFromZero}, DType::Float32, {dtype, 1, 3}, awkward_floats());
    expect_function(Convert{}, {dtype, 0.3F, 3}, DType::Float32, awkward_floats());
  }
}

TEST(Batching, GivesEachEntryTheBytesThatItHasAlone) {
  check_property(100, [] {
    RandomGraph random(DType::Int8);
    ValueId x = random.input({1, draw(1, 6), draw(1, 6), draw(1, 8)});
    for (Index layers = draw(1, 4); layers > 0; --layers) x = random.any_layer(x);
    random.output(one_in(2) ? random.softmax(x) : random.arg_max(x));
    Graph single = random.graph();
    optimize(single);

    // Only the first input is batched. Its second entry is the first reversed.
    std::vector<bool> is_batched(single.inputs.size());
    is_batched[0] = true;
    const Program alone = build_program(single, *make_reference_device());
    std::vector<Data> reversed = random.inputs();
    std::ranges::reverse(reversed[0]);
    Data expected = run(alone, random.inputs())[0];
    std::ranges::copy(run(alone, reversed)[0], std::back_inserter(expected));
    std::vector<Data> both = random.inputs();
    std::ranges::copy(reversed[0], std::back_inserter(both[0]));
    const Program batched =
        build_program(add_batch(single, is_batched, 2), *families().at(1).front());
    RC_ASSERT(decode(batched.outputs[0], run(batched, both)[0]) ==
              decode(batched.outputs[0], expected));
  });
}

}  // namespace
}  // namespace isobit::testing
