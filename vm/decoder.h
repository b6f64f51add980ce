#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "vm/instructions.h"

namespace limber::vm {

// A type for each instruction, on which its handlers are overloaded.
namespace op {
#define LIMBER_INSTRUCTION(number, name, ...)        \
  struct name {                                      \
    static constexpr std::string_view kName = #name; \
  };
LIMBER_INSTRUCTIONS(LIMBER_INSTRUCTION)
#undef LIMBER_INSTRUCTION
}  // namespace op

namespace decoder_internal {

template <typename Operand>
inline constexpr bool kIsList = false;
template <typename Element>
inline constexpr bool kIsList<List<Element>> = true;

template <typename... Operands>
struct Unread {};

[[gnu::always_inline]] inline auto ReadOperands(const uint32_t*& next, auto& visit, Unread<>,
                                                auto... read) {
  return visit(read...);
}

template <typename First, typename... Rest>
[[gnu::always_inline]] inline auto ReadOperands(const uint32_t*& next, auto& visit,
                                                Unread<First, Rest...>, auto... read) {
  const uint32_t word = *next++;
  First operand;
  if constexpr (kIsList<First>) {
    operand = First(reinterpret_cast<First::pointer>(next), word);
    next += word;
  } else {
    operand.word = word;
  }
  return ReadOperands(next, visit, Unread<Rest...>{}, read..., operand);
}

template <typename... Operands>
std::optional<size_t> Length(absl::Span<const uint32_t> code) {
  size_t length = 1;
  for (const bool is_list : {kIsList<Operands>...}) {
    if (length >= code.size()) return std::nullopt;
    length += size_t{1} + (is_list ? code[length] : 0);
  }
  if (length > code.size()) return std::nullopt;
  return length;
}

}  // namespace decoder_internal

// The words of the instruction that starts `code`, or nothing if it is unknown or cut short.
inline std::optional<size_t> InstructionLength(absl::Span<const uint32_t> code) {
  switch (code[0]) {
#define LIMBER_INSTRUCTION(number, name, ...) \
  case number: return decoder_internal::Length<__VA_ARGS__>(code);
    LIMBER_INSTRUCTIONS(LIMBER_INSTRUCTION)  // NOLINT(bugprone-branch-clone)
#undef LIMBER_INSTRUCTION
    default: return std::nullopt;
  }
}

// Moves `next` past a whole, known instruction, and returns visit(op::Name{}, operands...).
[[gnu::always_inline]] inline auto Decode(const uint32_t*& next, auto visit) {
  using decoder_internal::ReadOperands;
  using decoder_internal::Unread;
  switch (*next++) {
#define LIMBER_INSTRUCTION(number, name, ...) \
  case number: return ReadOperands(next, visit, Unread<__VA_ARGS__>{}, op::name{});
    LIMBER_INSTRUCTIONS(LIMBER_INSTRUCTION)
#undef LIMBER_INSTRUCTION
    default: __builtin_unreachable();
  }
}

}  // namespace limber::vm
