#pragma once

namespace limber {

inline constexpr int kMaxRank = 32;

}  // namespace limber
