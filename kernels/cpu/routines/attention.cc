#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/streamed_attention.h"
#include "kernels/cpu/routines/tiled_attention.h"

namespace limber::cpu {

using Stored = LIMBER_TILE::Right;

LIMBER_ENTRY(const abi::Launch* launch, const AttentionArguments* arguments) {
  const AttentionOperands<Stored> a = {*arguments, launch};
  if (a.batches == 0 || a.queries == 0 || a.value_depth == 0) return;
  if (a.keys == 0) {
    for (int64_t batch = 0; batch < a.batches; ++batch) {
      for (int64_t query = 0; query < a.queries; ++query)
        FillFloats(0, a.value_depth, a.Out(batch, query));
    }
    return;
  }
  constexpr int64_t kQueriesThatPayForPacking = 7;
  if (a.queries < kQueriesThatPayForPacking ||
      std::max(a.key_depth, a.value_depth) > TiledAttention<Stored>::kMostDepth) {
    StreamedAttention(a).Run();
  } else {
    TiledAttention(a).Run();
  }
}

}  // namespace limber::cpu
