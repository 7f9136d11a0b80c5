#pragma once

#include <variant>

#include "graph/ops/control.h"
#include "graph/ops/detection.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/matrix.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/ops/signal.h"
#include "graph/ops/spatial.h"

namespace isobit {

/// The core ops. Each is a struct of attributes with:
///
///   kName      for messages and profiles;
///   infer      its shape rule, which checks the inputs and gives the output's type. The element
///              passed in is the one asked for, and counts only where the op leaves a choice;
///   evaluate   its specification, as plain loops that allocate nothing. It may assume that
///              `infer` accepted the types.
// clang-format off
using Op = std::variant<
    Unary, Binary, Clamp, Select, Cast, Convert, Table,
    Reshape, StridedCopy, Concat, Pad, Gather,
    Scatter, Accumulate, Rank,
    Conv, Pool, Resize, MatMul,
    Reduce, ArgReduce, Softmax, Normalize,
    Fourier, Suppress,
    If, Loop, Result>;
// clang-format on

std::string_view name_of(const Op& op);
Type infer(const Op& op, Types inputs, const Element& output);
void evaluate(const Op& op, Tensors inputs, const Tensor& output);

template <class... Ops>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

inline bool is_elementwise(const Op& op) {
  return is_one_of<Unary, Binary, Clamp, Select, Cast, Convert, Table>(op);
}

inline bool is_control(const Op& op) { return is_one_of<If, Loop, Result>(op); }

/// Whether every device must give the reference's bytes for this op on these inputs.
bool is_exact(const Op& op, Types inputs);

/// The work of a convolution or a matrix product. Other ops count as none.
Index multiply_adds(const Op& op, Types inputs, const Type& output);

}  // namespace isobit
