// CUDA's math functions that the C library lacks. They are written to be plainly right, not fast.
#include <cmath>

namespace host_cuda {
namespace {

// The point of [0, 28] where `below` turns false. Bisecting the bit patterns reaches every double in 63 steps.
template <class Predicate>
double bisect(Predicate below) {
  long long low = 0, high = __builtin_bit_cast(long long, 28.0);
  while (low < high) {
    long long middle = low + (high - low) / 2;
    if (below(__builtin_bit_cast(double, middle))) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return __builtin_bit_cast(double, low);
}

}  // namespace

double inverse_erfc(double y);

double inverse_erf(double y) {
  double size = std::fabs(y);
  if (!(size <= 0.5)) return size <= 1 ? std::copysign(inverse_erfc(1 - size), y) : NAN;
  return std::copysign(bisect([=](double x) { return std::erf(x) < size; }), y);
}

double inverse_erfc(double y) {
  if (!(y >= 0 && y <= 2)) return NAN;
  if (y > 1.5) return -inverse_erfc(2 - y);
  if (y >= 0.5) return inverse_erf(1 - y);
  return y == 0 ? INFINITY : bisect([=](double x) { return std::erfc(x) > y; });
}

double scaled_erfc(double x) {
  if (x < 100) return std::exp(static_cast<long double>(x) * x) * std::erfc(static_cast<long double>(x));
  double t = 1 / (2 * x * x);
  return (1 - t * (1 - 3 * t * (1 - 5 * t))) / (x * std::sqrt(M_PI));
}

double bessel_i(int order, double x) {
  double size = std::fabs(x), value = size > 720 ? INFINITY : std::cyl_bessel_il(order, size);
  return order ? std::copysign(value, x) : value;
}

double sin_pi(double x) {
  double turn = std::remainder(x, 2);
  return std::sin(M_PI * (std::fabs(turn) > 0.5 ? std::copysign(1, turn) - turn : turn));
}

double cos_pi(double x) { return sin_pi(0.5 - std::fabs(std::remainder(x, 2))); }

}  // namespace host_cuda
