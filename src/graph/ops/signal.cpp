#include "graph/ops/signal.h"

#include <array>
#include <bit>

#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// `std::complex` would check each product for NaN.
struct Complex {
  float re;
  float im;

  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  Complex conjugate() const { return {re, -im}; }
  Complex halved() const { return {re / 2, im / 2}; }
  Complex times_minus_i() const { return {im, -re}; }
};

/// Every `step`th number of an array of any alignment.
struct Strided {
  const std::byte* data;
  Index step = 1;

  Complex operator[](Index i) const {
    Complex z;
    std::memcpy(&z, data + i * step * sizeof z, sizeof z);
    return z;
  }
  Strided every(Index nth, Index first = 0) const {
    return {data + first * step * sizeof(Complex), step * nth};
  }
};

void butterfly(Complex a, Complex b, Complex c, Complex d, Complex* out, Index step) {
  const Complex turned = (b - d).times_minus_i();
  out[0] = (a + c) + (b + d);
  out[step] = (a - c) + turned;
  out[2 * step] = (a + c) - (b + d);
  out[3 * step] = (a - c) - turned;
}

/// The transform by its definition, into every `step`th place of `out`.
template <class Signal>
void transform_directly(const Signal& x, Index n, Strided roots, Complex* out, Index step) {
  for (Index k = 0; k < n; ++k) {
    double re = 0;
    double im = 0;
    for (Index i = 0, power = 0; i < n; ++i, power += power + k < n ? k : k - n) {
      const Complex term = x[i] * roots[power];
      re += term.re;
      im += term.im;
    }
    out[k * step] = {static_cast<float>(re), static_cast<float>(im)};
  }
}

/// Decimation in time. The factors with no butterfly are left to the leaves, which read the input
/// and so need no scratch memory.
void transform(Strided x, Index n, Strided roots, Complex* out) {
  if (n == 4) return butterfly(x[0], x[1], x[2], x[3], out, 1);
  // A lone factor of 2 goes first, so that the leaves have four points.
  Index radix = std::countr_zero(static_cast<std::uint64_t>(n)) % 2 == 1 ? 2 : 4;
  if (n % radix != 0) radix = n % 3 == 0 ? 3 : 5;
  if (n % radix != 0 || n == radix) return transform_directly(x, n, roots, out, 1);

  const Index part = n / radix;
  for (Index r = 0; r < radix; ++r) {
    transform(x.every(radix, r), part, roots.every(radix), out + r * part);
  }
  for (Index k = 0; k < part; ++k) {
    const auto term = [&](Index r) { return out[r * part + k] * roots[r * k]; };
    if (radix == 4) {
      butterfly(out[k], term(1), term(2), term(3), out + k, part);
    } else if (radix == 2) {
      const Complex odd = term(1);
      out[part + k] = out[k] - odd;
      out[k] = out[k] + odd;
    } else {
      std::array<Complex, 5> terms{};
      for (Index r = 0; r < radix; ++r) terms[r] = term(r);
      transform_directly(terms, radix, roots.every(part), out + k, part);
    }
  }
}

/// Takes the even and odd samples as one complex signal of half the length, and parts the result.
void transform_real(Strided pairs, Index half, Strided roots, Complex* out) {
  transform(pairs, half, roots.every(2), out);
  out[half] = out[0];
  for (Index k = 0; k <= half / 2; ++k) {
    const Complex mirrored = out[half - k].conjugate();
    const Complex even = (out[k] + mirrored).halved();
    const Complex odd = (out[k] - mirrored).halved().times_minus_i() * roots[k];
    out[k] = even + odd;
    out[half - k] = (even - odd).conjugate();
  }
}

}  // namespace

Type Fourier::infer(Types inputs, const Element& /*output*/) {
  require_operands(inputs, 2);
  Type result = *inputs[0];
  require_same(result.element, DType::Float32);
  require_axis(result, 1);
  Index& length = result.shape[result.rank() - 2];
  const bool is_real = result.shape.back() == 1;
  require(length > 0 && (is_real ? length % 2 == 0 : result.shape.back() == 2),
          "{} is neither a complex signal nor a real one of even length", result);
  require(*inputs[1] == Type{DType::Float32, {length, 2}}, "{} is no table of {} roots", *inputs[1],
          length);
  if (is_real) length = length / 2 + 1;
  result.shape.back() = 2;
  return result;
}

void Fourier::evaluate(Tensors inputs, const Tensor& output) {
  const Index length = inputs[1].shape()[0];
  const bool is_real = inputs[0].shape().back() == 1;
  const Index pairs = is_real ? length / 2 : length;
  const Index bins = is_real ? pairs + 1 : pairs;
  const auto run = is_real ? transform_real : transform;
  auto* out = reinterpret_cast<Complex*>(output.writable());
  for (Index i = 0, count = output.size() / 2 / bins; i < count; ++i) {
    run(Strided{inputs[0].data()}.every(1, i * pairs), pairs, {inputs[1].data()}, out + i * bins);
  }
}

}  // namespace isobit
