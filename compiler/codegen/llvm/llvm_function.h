#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/dtype.h"

// LLVM IR is written as text. Equal kernels are then equal strings, and LLVM itself stays in one
// file.
namespace limber {

struct LlvmType {
  std::string_view element;
  int lanes = 0;  // 0 for a scalar

  // In a register. A narrow float is an integer of its width.
  static LlvmType Of(DType dtype, int lanes = 0);
  // In memory, where a bool is a byte.
  static LlvmType Stored(DType dtype, int lanes = 0);

  LlvmType Holding(std::string_view other) const { return {other, lanes}; }
  std::string text() const;
  bool operator==(const LlvmType&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const LlvmType& type) {
    sink.Append(type.text());
  }
};

inline constexpr LlvmType kI1{"i1"};
inline constexpr LlvmType kI64{"i64"};
inline constexpr LlvmType kPointer{"ptr"};

// Prints with its type, as most instructions want their operands.
struct LlvmValue {
  LlvmType type;
  std::string name;

  // `literal` in every lane.
  static LlvmValue Literal(LlvmType type, const absl::AlphaNum& literal);

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const LlvmValue& value) {
    sink.Append(absl::StrCat(value.type, " ", value.name));
  }
};

inline LlvmValue I64(int64_t number) { return LlvmValue::Literal(kI64, number); }

// The text of one function, with structured control flow. What changes lives in variables, which
// LLVM turns into registers.
class LlvmFunction {
 public:
  using Body = absl::FunctionRef<void()>;

  // Such as "void @name(ptr %launch)".
  explicit LlvmFunction(std::string signature) : signature_(std::move(signature)) {}

  template <typename... Parts>
  void Do(const Parts&... instruction) {
    absl::StrAppend(current_, "  ", instruction..., "\n");
  }
  template <typename... Parts>
  LlvmValue Compute(LlvmType type, const Parts&... instruction) {
    LlvmValue result{type, absl::StrCat("%v", names_++)};
    Do(result.name, " = ", instruction...);
    return result;
  }

  LlvmValue Binary(std::string_view instruction, const LlvmValue& a, const LlvmValue& b);
  LlvmValue Compare(std::string_view instruction, const LlvmValue& a, const LlvmValue& b);
  LlvmValue Select(const LlvmValue& test, const LlvmValue& a, const LlvmValue& b);
  LlvmValue Convert(std::string_view instruction, const LlvmValue& x, LlvmType to);
  LlvmValue Intrinsic(std::string_view name, absl::Span<const LlvmValue> operands);
  LlvmValue Clamp(const LlvmValue& x, const LlvmValue& least, const LlvmValue& most);  // signed
  LlvmValue Splat(const LlvmValue& x, int lanes);  // leaves a vector as it is
  LlvmValue Extract(const LlvmValue& vector, const LlvmValue& lane);
  // `count` lanes, each of which is the `source` one among those of `a` and then those of `b`.
  LlvmValue Shuffle(const LlvmValue& a, const LlvmValue& b, int count,
                    absl::FunctionRef<int(int lane)> source);
  LlvmValue Address(const LlvmValue& base, LlvmType element, const LlvmValue& offset);
  // The field at a byte offset of a struct that does not change.
  LlvmValue Field(const LlvmValue& base, size_t offset, LlvmType type);

  // Room on the stack, named by its address and the type that it holds.
  struct Variable {
    LlvmValue address;
    LlvmType type;
  };
  Variable Allocate(LlvmType type, int count = 1);
  Variable Declare(const LlvmValue& initial);
  // The address of these as 8-byte fields on the stack.
  LlvmValue Struct(absl::Span<const LlvmValue> fields);
  LlvmValue Get(const Variable& variable);
  void Set(const Variable& variable, const LlvmValue& value);

  void If(const LlvmValue& test, Body if_true, Body if_false = [] {});
  // The same for a test that seldom holds, so that the usual path gets the registers.
  void IfRarely(const LlvmValue& test, Body if_true);
  // From a function without a result.
  void Return();
  // From `begin` in steps of `step`, for as long as a whole step fits before `end`. Returns where
  // it stopped.
  LlvmValue For(const LlvmValue& begin, const LlvmValue& end, int step,
                absl::FunctionRef<void(const LlvmValue&)> body);
  // From `begin` in steps of `step`, while below `end`.
  LlvmValue ForStrided(const LlvmValue& begin, const LlvmValue& end, const LlvmValue& step,
                       absl::FunctionRef<void(const LlvmValue&)> body);
  // Puts instructions at the function's start, where they dominate all others.
  void AtEntry(Body body);

  std::string Finish(std::string_view returned = "void") const;

 private:
  void Branch(const LlvmValue& test, std::string_view weights, Body if_true, Body if_false);
  std::string NewLabel() { return absl::StrCat("b", names_++); }
  void Begin(std::string_view label) { absl::StrAppend(&body_, label, ":\n"); }

  std::string signature_;
  std::string entry_;
  std::string body_;
  std::string* current_ = &body_;
  int names_ = 0;
};

}  // namespace limber
