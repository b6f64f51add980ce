#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define LIMBER_RETURN_IF_ERROR(expression)                                           \
  do {                                                                               \
    if (absl::Status limber_status = (expression); !limber_status.ok()) [[unlikely]] \
      return limber_status;                                                          \
  } while (false)

// LIMBER_ASSIGN_OR_RETURN(int count, Parse(text));
#define LIMBER_ASSIGN_OR_RETURN(target, ...) \
  LIMBER_ASSIGN_OR_RETURN_VIA(LIMBER_JOIN(limber_result_, __COUNTER__), target, __VA_ARGS__)

#define LIMBER_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  if (!result.ok()) [[unlikely]]                         \
    return std::move(result).status();                   \
  target = *std::move(result)

#define LIMBER_JOIN(a, b) LIMBER_JOIN_EXPANDED(a, b)
#define LIMBER_JOIN_EXPANDED(a, b) a##b
