#pragma once

#include <optional>

#include "graph/builder.h"

// Convolution and pooling over any number of spatial axes. Tensors are [batch, spatial...,
// channels], with one `Slide` for each spatial axis.

namespace isobit {

using Slides = std::vector<Slide>;

/// Adds the slides' padding to x, as copies of the scalar `fill`, and takes it from the slides.
ValueId apply_padding(Builder& b, ValueId x, Slides& slides, ValueId fill);

/// The cells of every window, as [batch, positions..., taps..., channels].
ValueId unfold(Builder& b, ValueId x, const Indices& taps, Slides slides, ValueId fill);

/// As `conv`, with weights [out channels, taps..., channels per group].
ValueId conv_nd(Builder& b, const Slides& slides, ValueId x, ValueId weights,
                std::optional<ValueId> bias, const Element& output);

/// Pools two axes at a time, so a quantised average over more rounds more than once.
ValueId pool_nd(Builder& b, Pool::Kind kind, const Indices& taps, const Slides& slides, ValueId x,
                const Element& output);

}  // namespace isobit
