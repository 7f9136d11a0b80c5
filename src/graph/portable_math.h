#pragma once

/// Functions that give the same bits on every host, because they use only correctly rounded IEEE
/// operations. A table built from the C library's `exp` could differ between two machines, and
/// with it a model's bytes. Their error is far below that of a float32.
namespace isobit::portable {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double base, double exponent);
double sin(double x);
double cos(double x);
double atan2(double y, double x);
double tanh(double x);
double erf(double x);

}  // namespace isobit::portable
