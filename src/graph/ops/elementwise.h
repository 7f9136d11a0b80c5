#pragma once

#include <string_view>

#include "graph/rounding.h"
#include "graph/tensor.h"

// Ops whose every output element depends on one element of each input. Inputs broadcast.

namespace isobit {

/// A function of one plain value. Quantised ones are a `Table`.
struct Unary {
  // clang-format off
  enum class Kind : std::uint8_t {
    // Exact on floats, and defined on integers.
    Abs, Neg, Sign, Floor, Ceil, Round, Not,
    // Floats only.
    Sqrt, Reciprocal, Rsqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh,
    Acosh, Atanh, Erf, Sigmoid, Swish, Softplus, Gelu, GeluTanh,
    Elu,          ///< x if positive, else alpha * (e^x - 1)
    LeakyRelu,    ///< x if positive, else alpha * x
    HardSigmoid,  ///< clamp(alpha * x + beta, 0, 1)
    HardSwish,    ///< x * clamp(x / 6 + 1 / 2, 0, 1)
  };
  // clang-format on

  static constexpr std::string_view kName = "Unary";
  Kind kind = Kind::Abs;
  float alpha = 0;
  float beta = 0;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// A function of two values of one plain type. Add, Sub and Mul also take quantised operands,
/// each with its own scale, and Min and Max take those that share one. Integers wrap, and a
/// division by zero gives zero.
struct Binary {
  // clang-format off
  enum class Kind : std::uint8_t {
    Add, Sub, Mul, Min, Max, Div,
    FloorDiv,
    FloorMod,  ///< Has the sign of the divisor.
    TruncMod,  ///< Has the sign of the dividend.
    Prelu,     ///< a if positive, else a * b
    Pow, Atan2,
    And, Or, Xor, ShiftLeft, ShiftRight,
    // These give bool.
    Equal, NotEqual, Less, LessEqual,
  };
  // clang-format on

  static constexpr std::string_view kName = "Binary";
  Kind kind = Kind::Add;
  /// For float and quantised results.
  Bounds bounds;

  bool compares() const { return kind >= Kind::Equal; }
  /// The arithmetic of a quantised Add or Sub.
  LinearMix mix(const Element& a, const Element& b, const Element& output) const;

  Type infer(Types inputs, const Element& output) const;
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// Limits a float or quantised value.
struct Clamp {
  static constexpr std::string_view kName = "Clamp";
  Bounds bounds;

  static Type infer(Types inputs, const Element& output);
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (condition, if_true, if_false)
struct Select {
  static constexpr std::string_view kName = "Select";

  static Type infer(Types inputs, const Element& output);
  static void evaluate(Tensors inputs, const Tensor& output);
};

/// Converts between plain types, as `Tensor::set` does.
struct Cast {
  static constexpr std::string_view kName = "Cast";

  static Type infer(Types inputs, const Element& output);
  static void evaluate(Tensors inputs, const Tensor& output);
};

/// Keeps the real value and changes its encoding: quantises, dequantises or requantises.
struct Convert {
  static constexpr std::string_view kName = "Convert";
  /// Applies when quantising.
  Ties ties = Ties::ToEven;

  static Type infer(Types inputs, const Element& output);
  void evaluate(Tensors inputs, const Tensor& output) const;
};

/// (x, table) gives table[x - lowest], for x of 8 or 16 bits.
struct Table {
  static constexpr std::string_view kName = "Table";

  static Index size_for(DType input) { return highest(input) - lowest(input) + 1; }

  static Type infer(Types inputs, const Element& output);
  static void evaluate(Tensors inputs, const Tensor& output);
};

}  // namespace isobit
