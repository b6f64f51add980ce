#include "tests/property/random.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/base/no_destructor.h"
#include "base/float_format.h"

namespace limber {
namespace {

std::vector<Scalar> FindEdgeValues(DType dtype) {
  std::vector<Scalar> values = {Lowest(dtype), Highest(dtype)};
  auto add = [&](Scalar value) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  };
  for (int64_t number : {0, 1, 2, 3, 5, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 100}) {
    add(Scalar::FromInteger(dtype, number));
    if (number < 8) add(Scalar::FromInteger(dtype, -number));
  }
  for (int bits : {7, 8, 15, 16, 24, 31, 32, 53, 63}) {
    for (int64_t step : {-1, 0, 1}) {
      add(Scalar::FromInteger(dtype, static_cast<int64_t>((uint64_t{1} << bits) + step)));
    }
  }
  if (!IsFloat(dtype)) return values;
  const double least_normal = std::ldexp(1, 1 - FormatOf(dtype).bias);
  for (double number : {0.0, 0.1, 0.5, 0.49999997, 1.5, 2.5, 0x1p31, 0x1p63, 0x1p64, 1e-30, 1e30,
                        least_normal, DecodeFloat(dtype, 1), LargestFinite(dtype), double{NAN}}) {
    add(Scalar::FromReal(dtype, number));
    add(Scalar::FromReal(dtype, -number));
  }
  return values;
}

}  // namespace

Scalar Random::Modest(DType dtype) {
  if (dtype == DType::kBool) return Scalar::FromInteger(dtype, Below(2));
  if (!IsFloat(dtype)) return Scalar::FromInteger(dtype, Between(IsSigned(dtype) ? -8 : 0, 8));
  const int64_t steps = OneIn(4) ? 4 : 1'000'003;
  return Scalar::FromReal(
      dtype, static_cast<double>(Between(-2 * steps, 2 * steps)) / static_cast<double>(steps));
}

Scalar Random::AnyBits(DType dtype) {
  const uint64_t bits = dtype == DType::kBool ? engine_() % 2 : engine_();
  return Scalar::Read(dtype, reinterpret_cast<const std::byte*>(&bits));
}

const std::vector<Scalar>& EdgeValues(DType dtype) {
  static absl::NoDestructor<std::map<DType, std::vector<Scalar>>> known;
  std::vector<Scalar>& values = (*known)[dtype];
  if (values.empty()) values = FindEdgeValues(dtype);
  return values;
}

}  // namespace limber
