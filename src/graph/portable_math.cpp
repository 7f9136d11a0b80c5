#include "graph/portable_math.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace isobit::portable {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Taylor's series for e^x - 1, with |x| <= ln(2) / 2.
double small_expm1(double x) {
  double sum = 0;
  for (int n = 13; n >= 1; --n) sum = (sum + 1) * (x * (1.0 / n));
  return sum;
}

/// x + sign * x^3 / 3 + x^5 / 5 + ..., with |x| < 0.2: atanh for sign 1, atan for -1.
double odd_series(double x, double sign) {
  double sum = 0;
  for (int n = 23; n >= 1; n -= 2) sum = sum * (sign * x * x) + 1.0 / n;
  return sum * x;
}

/// sin(x + quarters * pi / 2). Arguments past about 2^27 lose accuracy in the reduction.
double turned_sin(double x, int quarters) {
  if (!std::isfinite(x)) return kNan;
  constexpr double kHalfPiTail = 6.123233995736766e-17;
  int turns = 0;
  double rest = std::remquo(x, pi / 2, &turns);
  if (std::abs(x) < 0x1p50) rest -= std::rint(x / (pi / 2)) * kHalfPiTail;
  const int quadrant = (turns + quarters) & 3;
  const bool is_cosine = (quadrant & 1) != 0;
  double sum = 1;
  for (int n = is_cosine ? 18 : 19; n >= 2; n -= 2) sum = 1 - sum * rest * rest / (n * (n - 1));
  return (quadrant >= 2 ? -sum : sum) * (is_cosine ? 1 : rest);
}

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  const double bounded = std::clamp(x, -750.0, 750.0);
  const double twos = std::rint(bounded / ln2);
  return std::ldexp(1 + small_expm1(bounded - twos * ln2), static_cast<int>(twos));
}

double expm1(double x) { return std::abs(x) < ln2 / 2 ? small_expm1(x) : exp(x) - 1; }

double log(double x) {
  if (x == 0) return -kInfinity;
  if (x < 0) return kNan;
  if (!std::isfinite(x)) return x;
  int twos = 0;
  double fraction = std::frexp(x, &twos);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --twos;
  }
  return twos * ln2 + 2 * odd_series((fraction - 1) / (fraction + 1), 1);
}

double log1p(double x) { return std::abs(x) < 0.25 ? 2 * odd_series(x / (2 + x), 1) : log(1 + x); }

double pow(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  const bool is_whole = exponent == std::rint(exponent);
  if (is_whole && std::abs(exponent) <= 64) {
    double power = 1;
    for (int i = 0; i < std::abs(exponent); ++i) power *= base;
    return exponent > 0 ? power : 1 / power;
  }
  if (base < 0 && std::isfinite(base) && !is_whole) return kNan;
  const double magnitude = std::abs(base) == 1 ? 1 : exp(exponent * log(std::abs(base)));
  return std::abs(std::fmod(exponent, 2)) == 1 ? std::copysign(magnitude, base) : magnitude;
}

double sin(double x) { return turned_sin(x, 0); }
double cos(double x) { return turned_sin(x, 1); }

double atan2(double y, double x) {
  if (std::isnan(x) || std::isnan(y)) return kNan;
  const auto [small, large] = std::minmax({std::abs(x), std::abs(y)});
  double tangent = large == 0 ? 0 : (small == large ? 1 : small / large);
  // Each step halves the angle.
  for (int step = 0; step < 2; ++step) tangent /= 1 + std::sqrt(1 + tangent * tangent);
  double angle = 4 * odd_series(tangent, -1);
  if (std::abs(y) > std::abs(x)) angle = pi / 2 - angle;
  return std::copysign(std::signbit(x) ? pi - angle : angle, y);
}

double tanh(double x) {
  const double shrunk = expm1(-2 * std::abs(x));
  return std::copysign(-shrunk / (shrunk + 2), x);
}

double erf(double x) {
  if (std::abs(x) > 6) return std::copysign(1.0, x);
  // The series with positive terms only, which does not cancel.
  double term = x;
  double sum = x;
  for (int n = 3; std::abs(term) > std::abs(sum) * 0x1p-56; n += 2) {
    term *= 2 * x * x / n;
    sum += term;
  }
  return std::clamp(2 * std::numbers::inv_sqrtpi * exp(-x * x) * sum, -1.0, 1.0);
}

}  // namespace isobit::portable
