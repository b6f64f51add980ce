#pragma once

// Without this, Highway takes the x86-64 levels for SSSE3, since they do not promise AES.
#define HWY_DISABLE_PCLMUL_AES
#define HWY_COMPILE_ONLY_STATIC

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"

#ifndef LIMBER_REGISTERS_PER_VECTOR
#define LIMBER_REGISTERS_PER_VECTOR 1
#endif

#define LIMBER_INLINE inline __attribute__((always_inline))
#define LIMBER_UNROLL _Pragma("clang loop unroll(full)")

// The vectors that the routines are written in. A Vector is one register, except in the tests'
// build, where two AVX2 registers stand in for one of AVX-512.
namespace limber::cpu {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kIntegers;
using Register = hn::Vec<hn::ScalableTag<float>>;

inline constexpr int kParts = LIMBER_REGISTERS_PER_VECTOR;
inline constexpr int64_t kRegisterLanes = hn::MaxLanes(kFloats);
inline constexpr int64_t kLanes = kParts * kRegisterLanes;

#ifdef __AVX512F__
static_assert(kRegisterLanes == 16);
#else
static_assert(kRegisterLanes == 8, "compile with -march=x86-64-v3 or -march=x86-64-v4");
#endif

struct Vector {
  Register parts[kParts];
};

LIMBER_INLINE Vector FromParts(auto part) {
  Vector result;
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) result.parts[i] = part(i);
  return result;
}

// Applies a function of registers to vectors.
LIMBER_INLINE Vector Map(auto function, auto... vectors) {
  return FromParts([&](int i) { return function(vectors.parts[i]...); });
}

LIMBER_INLINE Register Fold(auto function, Vector v) {
  Register result = v.parts[0];
  LIMBER_UNROLL for (int i = 1; i < kParts; ++i) result = function(result, v.parts[i]);
  return result;
}

LIMBER_INLINE Vector Splat(float x) {
  return FromParts([&](int) { return hn::Set(kFloats, x); });
}

LIMBER_INLINE Vector Zeros() { return Splat(0); }

LIMBER_INLINE Vector Load(const float* from) {
  return FromParts([&](int i) { return hn::LoadU(kFloats, from + i * kRegisterLanes); });
}

LIMBER_INLINE void Store(Vector v, float* to) {
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    hn::StoreU(v.parts[i], kFloats, to + i * kRegisterLanes);
  }
}

LIMBER_INLINE int64_t LanesInPart(int64_t count, int part) {
  return std::clamp<int64_t>(count - part * kRegisterLanes, 0, kRegisterLanes);
}

// These two touch the first `count` lanes only, and `count` may be anything. The rest load as 0.
LIMBER_INLINE Vector LoadFirst(const float* from, int64_t count) {
  if (count >= kLanes) [[likely]]
    return Load(from);
  return FromParts(
      [&](int i) { return hn::LoadN(kFloats, from + i * kRegisterLanes, LanesInPart(count, i)); });
}

LIMBER_INLINE void StoreFirst(Vector v, float* to, int64_t count) {
  if (count >= kLanes) [[likely]]
    return Store(v, to);
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    hn::StoreN(v.parts[i], kFloats, to + i * kRegisterLanes, LanesInPart(count, i));
  }
}

// Elements of a narrower type, as floats.
template <typename Narrow>
LIMBER_INLINE Register Widen(auto narrow) {
  if constexpr (hwy::IsInteger<Narrow>()) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, narrow));
  } else {
    return hn::PromoteTo(kFloats, narrow);
  }
}

template <typename Narrow>
  requires(sizeof(Narrow) < sizeof(float))
LIMBER_INLINE Vector Load(const Narrow* from) {
  const hn::Rebind<Narrow, decltype(kFloats)> narrows;
  return FromParts(
      [&](int i) { return Widen<Narrow>(hn::LoadU(narrows, from + i * kRegisterLanes)); });
}

template <typename Narrow>
  requires(sizeof(Narrow) < sizeof(float))
LIMBER_INLINE Vector LoadFirst(const Narrow* from, int64_t count) {
  if (count >= kLanes) [[likely]]
    return Load(from);
  const hn::Rebind<Narrow, decltype(kFloats)> narrows;
  return FromParts([&](int i) {
    return Widen<Narrow>(hn::LoadN(narrows, from + i * kRegisterLanes, LanesInPart(count, i)));
  });
}

// The bits of a register as elements of another type, and back.
template <typename Element>
LIMBER_INLINE auto BitsAs(Register x) {
  return hn::BitCast(hn::ScalableTag<Element>(), x);
}
LIMBER_INLINE Register FromBits(auto x) { return hn::BitCast(kFloats, x); }

// Adds the bits as elements of another type. Integers wrap around.
template <typename Element>
LIMBER_INLINE Vector AddAs(Vector a, Vector b) {
  return Map([](Register x,
                Register y) { return FromBits(hn::Add(BitsAs<Element>(x), BitsAs<Element>(y))); },
             a, b);
}

LIMBER_INLINE Vector SplatBits(int32_t bits) {
  return FromParts([&](int) { return FromBits(hn::Set(kIntegers, bits)); });
}

LIMBER_INLINE Vector LoadBits(const void* from) { return Load(static_cast<const float*>(from)); }

LIMBER_INLINE Vector FirstOr(Vector v, int64_t count, float rest) {
  return FromParts([&](int i) {
    return hn::IfThenElse(hn::FirstN(kFloats, LanesInPart(count, i)), v.parts[i],
                          hn::Set(kFloats, rest));
  });
}

#define LIMBER_BINARY(name, operation)                                        \
  LIMBER_INLINE Vector name(Vector a, Vector b) {                             \
    return Map([](Register x, Register y) { return operation(x, y); }, a, b); \
  }
LIMBER_BINARY(operator+, hn::Add)
LIMBER_BINARY(operator-, hn::Sub)
LIMBER_BINARY(operator*, hn::Mul)
LIMBER_BINARY(operator/, hn::Div)
// Either operand may come back if one is NaN.
LIMBER_BINARY(Min, hn::Min)
LIMBER_BINARY(Max, hn::Max)
#undef LIMBER_BINARY

// a * b + c, rounded once.
LIMBER_INLINE Vector MulAdd(Vector a, Vector b, Vector c) {
  return Map([](Register x, Register y, Register z) { return hn::MulAdd(x, y, z); }, a, b, c);
}

// c - a * b, rounded once.
LIMBER_INLINE Vector NegatedMulAdd(Vector a, Vector b, Vector c) {
  return Map([](Register x, Register y, Register z) { return hn::NegMulAdd(x, y, z); }, a, b, c);
}

LIMBER_INLINE Vector MulAdd(float a, Vector b, Vector c) { return MulAdd(Splat(a), b, c); }

LIMBER_INLINE Vector FiniteOr(Vector v, Vector otherwise) {
  return Map([](Register x, Register y) { return hn::IfThenElse(hn::IsFinite(x), x, y); }, v,
             otherwise);
}

LIMBER_INLINE Register SumOfParts(Vector v) {
  return Fold([](Register x, Register y) { return hn::Add(x, y); }, v);
}

LIMBER_INLINE float SumOfLanes(Vector v) { return hn::ReduceSum(kFloats, SumOfParts(v)); }

LIMBER_INLINE float MaxOfLanes(Vector v) {
  return hn::ReduceMax(kFloats, Fold([](Register x, Register y) { return hn::Max(x, y); }, v));
}

LIMBER_INLINE Vector Abs(Vector v) {
  return Map([](Register x) { return hn::Abs(x); }, v);
}

// For magnitudes, whose bits are in the same order. A NaN is the greatest.
LIMBER_INLINE Register MaxOfBits(Register x, Register y) {
  return FromBits(hn::Max(BitsAs<int32_t>(x), BitsAs<int32_t>(y)));
}

LIMBER_INLINE Vector MaxOfBits(Vector a, Vector b) {
  return FromParts([&](int i) { return MaxOfBits(a.parts[i], b.parts[i]); });
}

LIMBER_INLINE float MaxOfLanesBits(Vector v) {
  const Register greatest = Fold([](Register x, Register y) { return MaxOfBits(x, y); }, v);
  return hwy::BitCastScalar<float>(hn::ReduceMax(kIntegers, BitsAs<int32_t>(greatest)));
}

// A NaN is neither less nor greater.
LIMBER_INLINE bool AllLess(Vector a, Vector b) {
  bool all = true;
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    all &= hn::AllTrue(kFloats, hn::Lt(a.parts[i], b.parts[i]));
  }
  return all;
}

LIMBER_INLINE bool AnyGreater(Vector a, Vector b) {
  bool any = false;
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    any |= !hn::AllFalse(kFloats, hn::Gt(a.parts[i], b.parts[i]));
  }
  return any;
}

LIMBER_INLINE int64_t CountGreater(Vector a, Vector b) {
  size_t count = 0;
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    count += hn::CountTrue(kFloats, hn::Gt(a.parts[i], b.parts[i]));
  }
  return static_cast<int64_t>(count);
}

// sum += a * b. Given MulAdd, the compiler lets the sum replace a factor that has no further use,
// and then has to move it back on every trip of a loop.
LIMBER_INLINE void MulAddInPlace(Vector a, Vector b, Vector& sum) {
  LIMBER_UNROLL for (int i = 0; i < kParts; ++i) {
    asm("vfmadd231ps %2, %1, %0"
        : "+v"(sum.parts[i].raw)
        : "v"(a.parts[i].raw), "v"(b.parts[i].raw));
  }
}

// Asks for a line to be brought to the second-level cache. Any address is safe.
LIMBER_INLINE void Prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

LIMBER_INLINE void CopyFloats(const float* from, int64_t count, float* to) {
  if (count < kLanes) return StoreFirst(LoadFirst(from, count), to, count);
  for (int64_t i = 0; i < count - kLanes; i += kLanes) Store(Load(from + i), to + i);
  Store(Load(from + count - kLanes), to + count - kLanes);
}

LIMBER_INLINE void FillFloats(float value, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) StoreFirst(Splat(value), to + i, count - i);
}

}  // namespace limber::cpu
