#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace limber {

// Every element type: its code (ONNX's; saved programs contain it), NumPy's name, the IR's name,
// its kind and its width in bits. In memory an element takes whole bytes: a 4-bit or 2-bit integer
// is held as the int8 or uint8 of the same value, and a 4-bit float in the low half of a byte.
// A string is held as its number in a table of strings.
#define LIMBER_DTYPES(X)                                            \
  X(Float32, 1, "float32", "f32", kFloat, 32)                       \
  X(UInt8, 2, "uint8", "u8", kUnsigned, 8)                          \
  X(Int8, 3, "int8", "i8", kSigned, 8)                              \
  X(UInt16, 4, "uint16", "u16", kUnsigned, 16)                      \
  X(Int16, 5, "int16", "i16", kSigned, 16)                          \
  X(Int32, 6, "int32", "i32", kSigned, 32)                          \
  X(Int64, 7, "int64", "i64", kSigned, 64)                          \
  X(String, 8, "string", "str", kString, 32)                        \
  X(Bool, 9, "bool", "bool", kBool, 8)                              \
  X(Float16, 10, "float16", "f16", kFloat, 16)                      \
  X(Float64, 11, "float64", "f64", kFloat, 64)                      \
  X(UInt32, 12, "uint32", "u32", kUnsigned, 32)                     \
  X(UInt64, 13, "uint64", "u64", kUnsigned, 64)                     \
  X(BFloat16, 16, "bfloat16", "bf16", kFloat, 16)                   \
  X(Float8E4M3FN, 17, "float8_e4m3fn", "f8e4m3fn", kFloat, 8)       \
  X(Float8E4M3FNUZ, 18, "float8_e4m3fnuz", "f8e4m3fnuz", kFloat, 8) \
  X(Float8E5M2, 19, "float8_e5m2", "f8e5m2", kFloat, 8)             \
  X(Float8E5M2FNUZ, 20, "float8_e5m2fnuz", "f8e5m2fnuz", kFloat, 8) \
  X(UInt4, 21, "uint4", "u4", kUnsigned, 4)                         \
  X(Int4, 22, "int4", "i4", kSigned, 4)                             \
  X(Float4E2M1, 23, "float4_e2m1fn", "f4e2m1", kFloat, 4)           \
  X(Float8E8M0, 24, "float8_e8m0fnu", "f8e8m0", kFloat, 8)          \
  X(UInt2, 25, "uint2", "u2", kUnsigned, 2)                         \
  X(Int2, 26, "int2", "i2", kSigned, 2)

enum class DType : uint8_t {
#define LIMBER_DTYPE(name, code, ...) k##name = code,
  LIMBER_DTYPES(LIMBER_DTYPE)
#undef LIMBER_DTYPE
};

enum class DTypeKind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kString };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view short_name;
  DTypeKind kind;
  int bits;
};

inline constexpr DTypeInfo kDTypes[] = {
#define LIMBER_DTYPE(id, code, name, short_name, kind, bits) \
  {DType::k##id, name, short_name, DTypeKind::kind, bits},
    LIMBER_DTYPES(LIMBER_DTYPE)
#undef LIMBER_DTYPE
};

constexpr DTypeInfo Info(DType dtype) {
  switch (dtype) {
#define LIMBER_DTYPE(id, code, name, short_name, kind, bits) \
  case DType::k##id: return {DType::k##id, name, short_name, DTypeKind::kind, bits};
    LIMBER_DTYPES(LIMBER_DTYPE)
#undef LIMBER_DTYPE
  }
  __builtin_unreachable();
}

constexpr std::optional<DType> DTypeFromCode(int64_t code) {
  for (const DTypeInfo& info : kDTypes) {
    if (static_cast<int64_t>(info.dtype) == code) return info.dtype;
  }
  return std::nullopt;
}

constexpr std::string_view Name(DType dtype) { return Info(dtype).name; }
constexpr int ByteSize(DType dtype) { return (Info(dtype).bits + 7) / 8; }
constexpr bool IsFloat(DType dtype) { return Info(dtype).kind == DTypeKind::kFloat; }
constexpr bool IsHalf(DType dtype) { return IsFloat(dtype) && Info(dtype).bits == 16; }
constexpr bool IsSigned(DType dtype) { return Info(dtype).kind == DTypeKind::kSigned; }
constexpr bool IsUnsigned(DType dtype) { return Info(dtype).kind == DTypeKind::kUnsigned; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }
constexpr bool IsByte(DType dtype) { return IsInteger(dtype) && ByteSize(dtype) == 1; }

}  // namespace limber
