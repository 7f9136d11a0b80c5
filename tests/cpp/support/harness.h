#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "runtime/program.h"

namespace isobit::testing {

using Data = std::vector<std::byte>;

/// Stored values as the bytes of a tensor, and back.
Data encode(const Type& type, const std::vector<double>& values);
std::vector<double> decode(const Type& type, const Data& data);

/// Each tensor is an allocation of its exact size, so that a sanitizer sees any access past it.
std::vector<Data> run(const Program& program, const std::vector<Data>& inputs);

/// The stored values of the first output, on the reference device and with no pass applied.
std::vector<double> run_reference(const Graph& graph,
                                  const std::vector<std::vector<double>>& inputs);

/// Checks a RapidCheck property as part of a GoogleTest test. The seed is fixed, unless RC_PARAMS
/// is set, as in RC_PARAMS="max_success=100000" for a long search.
void check_property(int cases, const std::function<void()>& property);

}  // namespace isobit::testing
