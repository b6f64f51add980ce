#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/float_format.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/ptx.h"

namespace limber::simulator {
namespace {

using Bits = uint64_t;
using Wide = __int128;
using Table = absl::flat_hash_map<std::string_view, Instruction::Function>;
using enum DType;

int WidthOf(DType type) { return type == kBool ? 1 : 8 * ByteSize(type); }

Wide IntegerOf(DType type, Bits bits) {
  bits = Extend(type, bits);
  return IsSigned(type) ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
}

double RealOf(DType type, Bits bits) {
  if (type == kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return type == kFloat64 ? std::bit_cast<double>(bits) : DecodeFloat(type, Extend(type, bits));
}

// Rounding the double that one operation gives is as good as rounding its exact result.
Bits Rounded(DType type, double value) {
  if (type == kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return type == kFloat64 ? std::bit_cast<Bits>(value) : EncodeFloat(type, value);
}

// `kOperation` on as many sources as it takes.
template <auto kOperation, typename T>
auto Call(T a, T b, T c) {
  if constexpr (std::invocable<decltype(kOperation), T>) {
    return kOperation(a);
  } else if constexpr (std::invocable<decltype(kOperation), T, T>) {
    return kOperation(a, b);
  } else {
    return kOperation(a, b, c);
  }
}

template <auto kOperation>
Bits OnIntegers(const Instruction& i, Bits a, Bits b, Bits c, Bits) {
  return Extend(i.type,
                Call<kOperation>(IntegerOf(i.type, a), IntegerOf(i.type, b), IntegerOf(i.type, c)));
}

template <auto kOperation>
Bits OnReals(const Instruction& i, Bits a, Bits b, Bits c, Bits) {
  auto lane = [&](int shift) {
    auto real = [&](Bits bits) { return RealOf(i.type, bits >> shift); };
    return Rounded(i.type, Call<kOperation>(real(a), real(b), real(c))) << shift;
  };
  return i.is_pair ? lane(0) | lane(16) : lane(0);
}

Bits FusedMultiplyAdd(const Instruction& i, Bits a, Bits b, Bits c, Bits d) {
  constexpr auto kSingle = [](float x, float y, float z) { return std::fma(x, y, z); };
  constexpr auto kDouble = [](double x, double y, double z) { return std::fma(x, y, z); };
  return i.type == kFloat32 ? OnReals<kSingle>(i, a, b, c, d) : OnReals<kDouble>(i, a, b, c, d);
}

// "mul" and "mad", of whose product `words[1]` names the part.
Bits Multiply(const Instruction& i, Bits a, Bits b, Bits c, Bits) {
  const auto product = static_cast<unsigned __int128>(IntegerOf(i.type, a)) * IntegerOf(i.type, b);
  return static_cast<Bits>(product >> (i.words[1] == "hi" ? WidthOf(i.type) : 0)) + c;
}

template <bool kLeft>
Bits Shift(const Instruction& i, Bits a, Bits b, Bits, Bits) {
  const int count = std::min<uint32_t>(b, WidthOf(i.type));
  return Extend(i.type, kLeft ? IntegerOf(i.type, a) << count : IntegerOf(i.type, a) >> count);
}

Bits FunnelShift(const Instruction& i, Bits low, Bits high, Bits count, Bits) {
  const Bits both = high << 32 | Extend(kUInt32, low);
  count = i.Has("wrap") ? count % 32 : std::min<uint32_t>(count, 32);
  return i.Has("l") ? both << count >> 32 : both >> count;
}

Bits ExtractBits(const Instruction& i, Bits a, Bits first, Bits count, Bits) {
  const int length = std::min<uint8_t>(count, 64);
  if (length == 0) return 0;
  const Wide field = IntegerOf(i.type, a) >> std::min<uint8_t>(first, 64) << (128 - length);
  return IsSigned(i.type) ? field >> (128 - length)
                          : static_cast<unsigned __int128>(field) >> (128 - length);
}

Bits InsertBits(const Instruction&, Bits field, Bits base, Bits first, Bits count) {
  const int shift = std::min<uint8_t>(first, 64);
  const Wide mask = ((Wide{1} << std::min<uint8_t>(count, 64)) - 1) << shift;
  return (base & ~mask) | (Wide{field} << shift & mask);
}

Bits PermuteBytes(const Instruction&, Bits low, Bits high, Bits selectors, Bits) {
  const Bits both = high << 32 | Extend(kUInt32, low);
  Bits result = 0;
  for (int place = 0; place < 4; ++place, selectors >>= 4) {
    const auto byte = static_cast<int8_t>(both >> 8 * (selectors & 7));
    result |= Extend(kUInt8, (selectors & 8) != 0 ? byte >> 7 : byte) << 8 * place;
  }
  return result;
}

template <typename Relation, bool kIfUnordered = false>
Bits Compare(const Instruction& i, Bits a, Bits b, Bits, Bits) {
  if (!IsFloat(i.type)) return Relation()(IntegerOf(i.type, a), IntegerOf(i.type, b));
  const double x = RealOf(i.type, a);
  const double y = RealOf(i.type, b);
  return std::isunordered(x, y) ? kIfUnordered : Relation()(x, y);
}

template <bool kAnswer>
struct Always {
  bool operator()(auto, auto) const { return kAnswer; }
};

Bits Convert(const Instruction& i, Bits a, Bits b, Bits, Bits) {
  if (!IsFloat(i.source_type)) {
    const Wide value = IntegerOf(i.source_type, a);
    if (!IsFloat(i.type)) return Extend(i.type, value);
    return Rounded(i.type,
                   i.type == kFloat32 ? static_cast<float>(value) : static_cast<double>(value));
  }
  double value = RealOf(i.source_type, a);
  if (i.is_pair) return Rounded(i.type, value) << 16 | Rounded(i.type, RealOf(i.source_type, b));
  const std::string& rounding = i.words[1];
  if (rounding == "rni") value = std::nearbyint(value);
  if (rounding == "rzi") value = std::trunc(value);
  if (rounding == "rmi") value = std::floor(value);
  if (rounding == "rpi") value = std::ceil(value);
  if (IsFloat(i.type)) return Rounded(i.type, value);
  const int width = WidthOf(i.type);
  if (std::isnan(value))
    return i.source_type == kFloat64 || width == 64 ? Bits{1} << (width - 1) : 0;
  const Wide end = Wide{1} << (width - IsSigned(i.type));
  return std::clamp(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)),
                    IsSigned(i.type) ? -end : 0, end - 1);
}

template <bool kGreatest, bool kKeepsNan>
constexpr auto kExtreme = [](double a, double b) {
  if (std::isunordered(a, b)) return kKeepsNan ? a + b : std::fmax(a, b);
  return (a == b ? std::signbit(a) : a < b) == kGreatest ? b : a;
};

const Table& CommonFunctions() {
  static const Table* const table = new Table{
      {"cvt", Convert},
      {"selp",
       [](const Instruction&, Bits a, Bits b, Bits c, Bits) { return (c & 1) != 0 ? a : b; }},
      {"setp.eq", Compare<std::equal_to<>>},
      {"setp.ne", Compare<std::not_equal_to<>>},
      {"setp.lt", Compare<std::less<>>},
      {"setp.le", Compare<std::less_equal<>>},
      {"setp.gt", Compare<std::greater<>>},
      {"setp.ge", Compare<std::greater_equal<>>},
      {"setp.equ", Compare<std::equal_to<>, true>},
      {"setp.neu", Compare<std::not_equal_to<>, true>},
      {"setp.ltu", Compare<std::less<>, true>},
      {"setp.leu", Compare<std::less_equal<>, true>},
      {"setp.gtu", Compare<std::greater<>, true>},
      {"setp.geu", Compare<std::greater_equal<>, true>},
      {"setp.num", Compare<Always<true>>},
      {"setp.nan", Compare<Always<false>, true>},
  };
  return *table;
}

const Table& IntegerFunctions() {
  static const Table* const table = new Table{
      {"cvta", OnIntegers<[](Wide a) { return a; }>},
      {"add", OnIntegers<std::plus<Wide>{}>},
      {"sub", OnIntegers<std::minus<Wide>{}>},
      {"neg", OnIntegers<std::negate<Wide>{}>},
      {"and", OnIntegers<std::bit_and<Wide>{}>},
      {"or", OnIntegers<std::bit_or<Wide>{}>},
      {"xor", OnIntegers<std::bit_xor<Wide>{}>},
      {"not", OnIntegers<std::bit_not<Wide>{}>},
      {"abs", OnIntegers<[](Wide a) { return a < 0 ? -a : a; }>},
      {"min", OnIntegers<[](Wide a, Wide b) { return std::min(a, b); }>},
      {"max", OnIntegers<[](Wide a, Wide b) { return std::max(a, b); }>},
      {"div", OnIntegers<[](Wide a, Wide b) { return b == 0 ? -1 : a / b; }>},
      {"rem", OnIntegers<[](Wide a, Wide b) { return b == 0 ? -1 : a % b; }>},
      {"popc", OnIntegers<[](Wide a) { return std::popcount(static_cast<Bits>(a)); }>},
      {"clz",
       [](const Instruction& i, Bits a, Bits, Bits, Bits) -> Bits {
         return WidthOf(i.type) - std::bit_width(Extend(i.type, a));
       }},
      {"mul", Multiply},
      {"mad", Multiply},
      {"shl", Shift<true>},
      {"shr", Shift<false>},
      {"shf", FunnelShift},
      {"bfe", ExtractBits},
      {"bfi", InsertBits},
      {"prmt", PermuteBytes},
  };
  return *table;
}

const Table& RealFunctions() {
  static const Table* const table = new Table{
      {"add", OnReals<std::plus<double>{}>},
      {"sub", OnReals<std::minus<double>{}>},
      {"mul", OnReals<std::multiplies<double>{}>},
      {"div", OnReals<std::divides<double>{}>},
      {"neg", OnReals<std::negate<double>{}>},
      {"abs", OnReals<[](double a) { return std::abs(a); }>},
      {"rcp", OnReals<[](double a) { return 1 / a; }>},
      {"sqrt", OnReals<[](double a) { return std::sqrt(a); }>},
      {"copysign", OnReals<[](double sign, double a) { return std::copysign(a, sign); }>},
      {"min", OnReals<kExtreme<false, false>>},
      {"max", OnReals<kExtreme<true, false>>},
      {"min.NaN", OnReals<kExtreme<false, true>>},
      {"max.NaN", OnReals<kExtreme<true, true>>},
      {"fma", FusedMultiplyAdd},
  };
  return *table;
}

}  // namespace

uint64_t Extend(DType type, uint64_t bits) {
  const int unused = 64 - WidthOf(type);
  bits <<= unused;
  return IsSigned(type) && !IsFloat(type) ? static_cast<int64_t>(bits) >> unused : bits >> unused;
}

Instruction::Function FunctionOf(const Instruction& instruction) {
  const bool is_plain = std::ranges::none_of(
      std::array{"approx", "full", "ftz", "sat", "relu", "cc", "rz", "rm", "rp"},
      [&](const char* word) { return instruction.Has(word); });
  const Table& typed = IsFloat(instruction.type) ? RealFunctions() : IntegerFunctions();
  const std::string& name = instruction.words[0];
  for (const std::string& key : {absl::StrCat(name, ".", instruction.words.at(1)), name}) {
    for (const Table* table : {&CommonFunctions(), &typed}) {
      if (is_plain && table->contains(key)) return table->at(key);
    }
  }
  Fail(absl::StrCat("unknown instruction: ", instruction.text));
}

}  // namespace limber::simulator
