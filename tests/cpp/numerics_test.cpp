// The reference's rounding rules, against values worked out by hand from docs/numerics.md.

#include <gtest/gtest.h>

#include "graph/compose/arithmetic.h"
#include "graph/portable_math.h"
#include "support/harness.h"

namespace isobit::testing {
namespace {

using Values = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Numerics : public ::testing::Test {
 protected:
  ValueId input(const Element& element, const Shape& shape, const Values& values) {
    inputs_.push_back(values);
    return b.input("", {element, shape});
  }

  Values result(ValueId value) {
    graph_.outputs = {{"", value}};
    return run_reference(graph_, inputs_);
  }

  Graph graph_;
  Builder b{graph_};  // NOLINT(readability-identifier-naming)
  std::vector<Values> inputs_;
};

TEST_F(Numerics, RequantisingRoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const ValueId x = input({DType::Int8, 1, 2}, {6, 1}, {3, 5, 7, 1, -1, 127});
  const ValueId weights = b.constant({{DType::Int8, 1, 0}, {1, 1}}, Values{1});
  // Halves of 1, 3, 5, -1, -3 and 125.
  EXPECT_EQ(result(linear(b, x, weights, {}, {DType::Int8, 2, 1})), (Values{1, 3, 3, 1, -1, 63}));
}

TEST_F(Numerics, SumsOfExtremeProductsDoNotSaturate) {
  const ValueId x = input({DType::UInt8, 1, 0}, {1, 4}, {255, 255, 255, 255});
  const ValueId weights = b.constant({{DType::Int8, 1, 0}, {1, 4}}, Values{-128, -128, -128, -128});
  const ValueId bias = b.constant({DType::Int32, {1}}, Values{130600});
  EXPECT_EQ(result(linear(b, x, weights, bias, {DType::UInt8, 1, 0})), Values{40});
}

TEST_F(Numerics, QuantisingFollowsTheFormatsTiesAndSaturates) {
  const ValueId x = input(DType::Float32, {7}, {1, 3, -1, -5, kInfinity, -kInfinity, std::nan("")});
  const Element target(DType::Int8, 2, 10);
  EXPECT_EQ(result(convert(b, x, {target, Ties::ToEven})), (Values{10, 12, 10, 8, 127, -128, 10}));
  EXPECT_EQ(result(convert(b, x, {target, Ties::AwayFromZero})),
            (Values{11, 12, 9, 7, 127, -128, 10}));
}

TEST_F(Numerics, AdditionRoundsOnceWithTiesUp) {
  const ValueId x = input({DType::Int8, 0.5F, 0}, {4}, {1, -1, 127, 3});
  const ValueId y = input({DType::Int8, 0.25F, 4}, {4}, {4, 4, 127, 5});
  EXPECT_EQ(result(binary(b, Binary::Kind::Add, x, y, {{DType::Int8, 1, 0}})),
            (Values{1, 0, 94, 2}));
}

TEST_F(Numerics, AnAverageLeavesPaddingOutUnlessAsked) {
  const ValueId x = input({DType::UInt8, 1, 100}, {1, 1, 2, 1}, {110, 130});
  Pool pool{Pool::Kind::Average, 1, 2, {}, {.after = 1}};
  EXPECT_EQ(result(b.add(pool, {x})), (Values{120, 130}));
  pool.kind = Pool::Kind::AverageWithPadding;
  EXPECT_EQ(result(b.add(pool, {x})), (Values{120, 115}));
}

TEST_F(Numerics, SoftmaxSharesOutTheOutputsRange) {
  // Each step down halves the exponential.
  const ValueId x = input({DType::Int8, std::log(2.0F), 0}, {4}, {5, 4, 3, 3});
  EXPECT_EQ(result(softmax(b, x, 0, 1, {{DType::UInt8, 1.0F / 256, 0}})),
            (Values{128, 64, 32, 32}));
}

TEST_F(Numerics, ResizingRoundsTiesUp) {
  const ValueId x = input({DType::Int8, 1, 0}, {1, 1, 2, 1}, {-3, 0});
  const Resize op{{{0, 0, 0}}, {{0, 1, 0.5F}, {0, 1, 0.25F}}};
  EXPECT_EQ(result(b.add(op, {x})), (Values{-1, -2}));
}

TEST_F(Numerics, IntegerDivisionNeverTraps) {
  const ValueId x = input(DType::Int64, {3}, {-0x1p63, 7, -7});
  const ValueId y = input(DType::Int64, {3}, {-1, 0, 2});
  EXPECT_EQ(result(binary(b, Binary::Kind::Div, x, y)), (Values{-0x1p63, 0, -3}));
  EXPECT_EQ(result(binary(b, Binary::Kind::FloorMod, x, y)), (Values{0, 0, 1}));
}

TEST_F(Numerics, UnusableScalesAreRefused) {
  for (const float scale : {0.0F, -1.0F, std::nanf(""), std::numeric_limits<float>::infinity()}) {
    EXPECT_THROW(b.input("", {{DType::Int8, scale, 0}, {1}}), Error) << scale;
  }
}

TEST(PortableMath, AgreesWithTheCLibraryFarBeyondFloat32) {
  const auto expect_near = [](double ours, double theirs, double x) {
    EXPECT_NEAR(ours, theirs, 1e-12 * std::abs(theirs)) << "at " << x;
  };
  for (int step = -400; step <= 400; ++step) {
    const double x = std::copysign(std::pow(1.05, std::abs(step)) * 1e-7, step);
    expect_near(portable::exp(x), std::exp(x), x);
    expect_near(portable::expm1(x), std::expm1(x), x);
    expect_near(portable::log(std::abs(x)), std::log(std::abs(x)), x);
    expect_near(portable::log1p(std::abs(x)), std::log1p(std::abs(x)), x);
    expect_near(portable::pow(std::abs(x), 1.7), std::pow(std::abs(x), 1.7), x);
    expect_near(portable::sin(x), std::sin(x), x);
    expect_near(portable::cos(x), std::cos(x), x);
    expect_near(portable::atan2(x, -0.3), std::atan2(x, -0.3), x);
    expect_near(portable::tanh(x), std::tanh(x), x);
    expect_near(portable::erf(x), std::erf(x), x);
  }
  EXPECT_EQ(portable::exp(-kInfinity), 0);
  EXPECT_EQ(portable::exp(kInfinity), kInfinity);
  EXPECT_EQ(portable::pow(-2, 3), -8);
  EXPECT_TRUE(std::isnan(portable::pow(-2, 0.5)));
}

}  // namespace
}  // namespace isobit::testing
