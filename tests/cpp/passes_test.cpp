// What the passes leave of a graph. That they keep its results is the conformance suite's to check.

#include "passes/passes.h"

#include <gtest/gtest.h>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "support/harness.h"

namespace isobit {
namespace {

using Names = std::vector<std::string_view>;

class Passes : public ::testing::Test {
 protected:
  static Element int8(float scale = 0.1F) { return {DType::Int8, scale, -3}; }

  ValueId image(const Element& element = int8()) { return b.input("", {element, {1, 6, 6, 4}}); }

  ValueId convolve(ValueId x, Index size = 1) {
    const Element weights = is_float(b.dtype(x)) ? DType::Float32 : Element(DType::Int8, 1, 0);
    return conv(b, {}, x, filled(b, {weights, {4, size, size, b.shape(x)[3]}}, 1), {},
                b.element(x));
  }

  ValueId channels_first(ValueId x) { return transpose(b, x, {0, 3, 1, 2}); }
  ValueId channels_last(ValueId x) { return transpose(b, x, {0, 2, 3, 1}); }

  /// The ops that cost anything.
  Names optimized(ValueId output) {
    b.output("", output);
    optimize(graph_);
    Names names;
    for (const Node& node : graph_.nodes) {
      if (node.as<Reshape>() == nullptr) names.push_back(name_of(node.op));
    }
    return names;
  }

  Passes() { b.begin_source({"node", "op"}); }

  Graph graph_;
  Builder b{graph_};  // NOLINT(readability-identifier-naming)
};

TEST_F(Passes, ChannelsFirstExportsLoseTheirTransposesPadsAndClamps) {
  const ValueId first = clamp(b, channels_first(convolve(image())), {0, 6});
  const ValueId padded = b.add(Pad{{0, 0, 1, 1}, {0, 0, 1, 1}}, {first, b.scalar(0, int8())});
  const ValueId second = channels_first(convolve(channels_last(padded), 3));
  const ValueId sum = binary(b, Binary::Kind::Add, first, second, {int8()});
  const ValueId joined = concat(b, {sum, first}, 1);
  EXPECT_EQ(optimized(reduce(b, Reduce::Kind::Mean, joined, {2, 3}, {int8()})),
            (Names{"Conv", "Conv", "Binary", "Concat", "Reduce"}));
}

TEST_F(Passes, AChannelShuffleAndSplitIsOneCopy) {
  const ValueId groups = reshape(b, channels_first(image()), {1, 2, 2, 6, 6});
  const ValueId shuffled = reshape(b, transpose(b, groups, {0, 2, 1, 3, 4}), {1, 4, 6, 6});
  EXPECT_EQ(optimized(convolve(channels_last(slice(b, shuffled, 1, {2, 2})))),
            (Names{"StridedCopy", "Conv"}));
}

TEST_F(Passes, AnyChainOfOneNarrowValueIsOneTable) {
  const ValueId x = image();
  const ValueId gate = unary(b, {Unary::Kind::Sigmoid}, x, {int8(0.01F)});
  const ValueId swish = binary(b, Binary::Kind::Mul, x, gate, {int8()});
  EXPECT_EQ(optimized(binary(b, Binary::Kind::Add, swish, b.scalar(3, int8()), {int8(0.2F)})),
            Names{"Table"});
}

TEST_F(Passes, AMinimumWithAScalarJoinsTheConvolution) {
  const ValueId y = convolve(image());
  EXPECT_EQ(optimized(binary(b, Binary::Kind::Min, y, b.scalar(6, int8()), {int8()})),
            Names{"Conv"});
}

TEST_F(Passes, AClampStaysOutOfAConvolutionThatOthersRead) {
  const ValueId y = convolve(image());
  b.output("", y);
  EXPECT_EQ(optimized(clamp(b, y, {0, 6})), (Names{"Conv", "Clamp"}));
}

TEST_F(Passes, UnsignedActivationsAreShiftedOnlyAtTheEdges) {
  EXPECT_EQ(optimized(convolve(convolve(image({DType::UInt8, 0.1F, 7})))),
            (Names{"Table", "Conv", "Conv", "Table"}));
  store_activations_as(graph_, DType::UInt8);
  EXPECT_EQ(graph_.nodes.size(), 2);
}

class FloatPasses : public Passes {
 protected:
  using enum Binary::Kind;

  ValueId with(Binary::Kind kind, ValueId x, double number) {
    return binary(b, kind, x, b.scalar(number, DType::Float32));
  }
  ValueId per_channel() {
    return b.constant({DType::Float32, {4}}, std::vector{0.5, -2.0, 3.0, 1.5});
  }

  /// The same as `optimized`, having checked that the values hold.
  Names fused(ValueId output) {
    std::vector<double> values(b.type(0).elements());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = std::sin(static_cast<double>(i * i));
    Graph original = graph_;
    original.outputs = {{"", output}};
    const std::vector<double> expected = testing::run_reference(original, {values});
    Names names = optimized(output);
    const std::vector<double> actual = testing::run_reference(graph_, {values});
    for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-5);
    return names;
  }
};

TEST_F(FloatPasses, BatchNormAndSwishFold) {
  const ValueId centred = binary(b, Sub, convolve(image(DType::Float32)), per_channel());
  const ValueId y = binary(b, Add, per_channel(), binary(b, Div, centred, per_channel()));
  EXPECT_EQ(fused(binary(b, Mul, y, unary(b, Unary::Kind::Sigmoid, y))), (Names{"Conv", "Unary"}));
}

TEST_F(FloatPasses, AScaleDoesNotPassAClamp) {
  EXPECT_EQ(fused(with(Mul, clamp(b, convolve(image(DType::Float32)), {0, 1}), -2)),
            (Names{"Conv", "Binary"}));
}

TEST_F(FloatPasses, AttentionIsScaledBeforeItsScoresGrow) {
  const ValueId x = image(DType::Float32);
  const ValueId scores = matmul(b, x, transpose(b, x, {0, 1, 3, 2}), DType::Float32);
  EXPECT_EQ(fused(with(Div, scores, 3)), (Names{"StridedCopy", "Binary", "MatMul"}));
}

TEST_F(FloatPasses, SpelledOutLayerNormAndGeluAreOneOpEach) {
  const auto mean = [&](ValueId x) {
    return reduce(b, Reduce::Kind::Mean, x, {-1}, {DType::Float32});
  };
  const ValueId x = image(DType::Float32);
  const ValueId centred = binary(b, Sub, x, mean(x));
  const ValueId deviation =
      unary(b, Unary::Kind::Sqrt, with(Add, mean(with(Pow, centred, 2)), 0.01));
  const ValueId y = binary(
      b, Add, binary(b, Mul, binary(b, Div, centred, deviation), per_channel()), per_channel());
  const ValueId gate = with(Add, unary(b, Unary::Kind::Erf, with(Div, y, std::sqrt(2))), 1);
  EXPECT_EQ(fused(with(Mul, binary(b, Mul, y, gate), 0.5)), (Names{"Normalize", "Unary"}));
}

TEST_F(Passes, TheVerifierRefusesABrokenGraph) {
  b.output("", convolve(convolve(image())));
  prune(graph_);
  Graph reordered = graph_;
  std::swap(reordered.nodes.front(), reordered.nodes.back());
  EXPECT_THROW(verify(reordered), Error);
  Graph mistyped = graph_;
  mistyped.values[mistyped.outputs[0].value].type.shape[1] = 7;
  EXPECT_THROW(verify(mistyped), Error);
  EXPECT_NO_THROW(verify(graph_));
}

}  // namespace
}  // namespace isobit
