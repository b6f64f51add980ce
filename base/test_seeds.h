#pragma once

#include <cstdint>
#include <cstdlib>
#include <ranges>

namespace limber {

// The seeds that a property test tries: LIMBER_SEEDS of them, or else `count`, starting from
// LIMBER_FIRST_SEED, or else 0. Pass those with Bazel's --test_env.
inline auto TestSeeds(uint64_t count) {
  auto setting = [](const char* name, uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
  };
  const uint64_t first = setting("LIMBER_FIRST_SEED", 0);
  return std::views::iota(first, first + setting("LIMBER_SEEDS", count));
}

}  // namespace limber
