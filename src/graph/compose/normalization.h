#pragma once

#include "graph/compose/arithmetic.h"

// Normalisations of real values, float or quantised. Layer and RMS normalisation are `normalize`.

namespace isobit {

/// A list with one entry for each position along `axis` of x, shaped to broadcast against x.
ValueId along_axis(Builder& b, ValueId list, ValueId x, Index axis);

struct BatchStatistics {
  ValueId mean;
  ValueId variance;
  float epsilon;
};

/// As x * factor + offset. The statistics, `gain` and `bias` broadcast against x.
ValueId batch_norm(Builder& b, ValueId x, const BatchStatistics& statistics, ValueId gain,
                   ValueId bias, const Target& target);

/// Normalises each group of channels of x [batch, channels, ...]. `gain` and `bias` list the
/// channels or the groups. With a group for each channel, it is instance normalisation.
ValueId group_norm(Builder& b, ValueId x, Index groups, float epsilon, ValueId gain, ValueId bias,
                   const Target& target);

/// x / max(norm, least_norm), with the L1 or L2 norm along `axes`.
ValueId lp_normalize(Builder& b, ValueId x, Index p, const Indices& axes, float least_norm,
                     const Target& target);

/// x / (bias + alpha * sum of squares)^beta, summed over the neighbouring channels.
struct LocalResponse {
  Index before;
  Index after;
  float alpha;
  float beta;
  float bias;
};

/// The channels are the last axis.
ValueId local_response_norm(Builder& b, ValueId x, const LocalResponse& op, const Target& target);

/// log(1 + x) of floats, accurate for small ones.
ValueId log_1_plus(Builder& b, ValueId value);

/// log(sum(exp(x))) of floats, without overflow. Keeps the reduced axes.
ValueId log_sum_exp(Builder& b, ValueId x, const Indices& axes);

ValueId log_softmax(Builder& b, ValueId x, Index axis, const Target& target);

}  // namespace isobit
