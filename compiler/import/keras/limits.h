#pragma once

#include <cstddef>
#include <cstdint>

namespace limber::keras_import {

inline constexpr size_t kMaxJsonBytes = size_t{64} << 20;

// Of JSON's lists and objects. A model within a model takes three levels.
inline constexpr int kMaxJsonNesting = 200;

// With every call of a nested model expanded.
inline constexpr int64_t kMaxLayerCalls = 1'000'000;

// Of a size or a count in a layer's configuration. It keeps arithmetic on them far from overflow.
inline constexpr int64_t kMaxSetting = int64_t{1} << 30;

}  // namespace limber::keras_import
