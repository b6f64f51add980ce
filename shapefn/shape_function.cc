#include "shapefn/shape_function.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"

namespace limber {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

// Zero for a number that is no opcode.
int Arity(ShapeOpcode opcode) {
  switch (opcode) {
#define LIMBER_SHAPE_OPCODE(number, name, arity) \
  case ShapeOpcode::k##name: return arity;
    LIMBER_SHAPE_OPCODES(LIMBER_SHAPE_OPCODE)  // NOLINT(bugprone-branch-clone)
#undef LIMBER_SHAPE_OPCODE
  }
  return 0;
}

// Operands come through callables, since b and c are slots for some opcodes only.
[[gnu::always_inline]] inline bool Apply(ShapeOpcode opcode, int64_t a, auto b, auto c,
                                         int64_t& result) {
  auto rounds_up = [&] { return a % b() != 0 && (a < 0) != (b() < 0); };
  switch (opcode) {
    using enum ShapeOpcode;
    case kAdd: return !__builtin_add_overflow(a, b(), &result);
    case kSubtract: return !__builtin_sub_overflow(a, b(), &result);
    case kMultiply: return !__builtin_mul_overflow(a, b(), &result);
    case kFloorDivide:
      if (a == kLowest && b() == -1) return false;
      result = b() == 0 ? 0 : a / b() - (rounds_up() ? 1 : 0);
      break;
    case kModulo:
      if (b() == 0 || b() == -1) {
        result = b() == 0 ? a : 0;
      } else {
        result = a % b() + (rounds_up() ? b() : 0);
      }
      break;
    case kMinimum: result = std::min(a, b()); break;
    case kMaximum: result = std::max(a, b()); break;
    case kLess: result = a < b() ? 1 : 0; break;
    case kEqual: result = a == b() ? 1 : 0; break;
    case kSelect: result = a != 0 ? b() : c(); break;
    case kAddSaturating:
      if (__builtin_add_overflow(a, b(), &result)) result = a < 0 ? kLowest : kHighest;
      break;
    case kMultiplySaturating:
      if (__builtin_mul_overflow(a, b(), &result)) result = (a ^ b()) < 0 ? kLowest : kHighest;
      break;
    case kRequire: result = a; return a != 0;
  }
  return true;
}

bool AllBelow(absl::Span<const uint32_t> slots, size_t limit) {
  return std::ranges::all_of(slots, [&](uint32_t slot) { return slot < limit; });
}

}  // namespace

std::string_view Name(ShapeOpcode opcode) {
  switch (opcode) {
#define LIMBER_SHAPE_OPCODE(number, name, arity) \
  case ShapeOpcode::k##name: return #name;
    LIMBER_SHAPE_OPCODES(LIMBER_SHAPE_OPCODE)
#undef LIMBER_SHAPE_OPCODE
  }
  return "?";
}

absl::Status Verify(const ShapeFunction& function) {
  size_t written = function.argument_count + function.constants.size();
  for (const ShapeOperation& operation : function.operations) {
    auto invalid = [&](std::string_view problem) {
      return absl::InvalidArgumentError(absl::StrCat("the operation of slot ", written, problem));
    };
    const int arity = Arity(operation.opcode);
    if (arity == 0) return invalid(" is unknown");
    const uint32_t operands[] = {operation.a, operation.b, operation.c};
    if (!AllBelow(absl::MakeSpan(operands, arity), written)) return invalid(" reads a later slot");
    if (operation.opcode == ShapeOpcode::kRequire &&
        (operation.b > operation.c || operation.c > function.quoted.size() ||
         !AllBelow(function.quoted.subspan(operation.b, operation.c - operation.b), written))) {
      return invalid(" quotes a slot that is not written");
    }
    ++written;
  }
  if (!AllBelow(function.results, written)) {
    return absl::InvalidArgumentError("a result is never assigned");
  }
  return absl::OkStatus();
}

const ShapeOperation* Evaluate(const ShapeFunction& function, int64_t* slots) {
  int64_t* next = std::ranges::copy(function.constants, slots + function.argument_count).out;
  for (const ShapeOperation& operation : function.operations) {
    auto b = [&] { return slots[operation.b]; };
    auto c = [&] { return slots[operation.c]; };
    if (!Apply(operation.opcode, slots[operation.a], b, c, *next++)) return &operation;
  }
  return nullptr;
}

std::optional<int64_t> Evaluate(ShapeOpcode opcode, int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  if (!Apply(opcode, a, [=] { return b; }, [=] { return c; }, result)) return std::nullopt;
  return result;
}

}  // namespace limber
