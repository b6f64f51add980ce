#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/routine_call.h"
#include "compiler/ir/graph.h"

namespace limber {

// Makes one call of products and convolutions that each read just the last one's result, such as
// an inverted residual block, so that kernels/cpu/bands.h can run them a few lines at a time. Its
// routine is theirs, joined by "+", and an argument `stage` counts the arguments of each.
void ChainCalls(Graph& graph);

// The calls that ChainCalls joined into this one, or else just itself.
std::vector<primitive::Call> StagesOf(const primitive::Call& call);

struct Chain {
  struct Stage {
    primitive::Call call;
    ConvolutionAxisOf<Symbolic> height;
    Dim width;
    Dim pixel_bytes;
    Value result;
  };

  Dim images;
  std::vector<Stage> stages;
};

// Nothing, if ChainCalls did not make the call.
std::optional<Chain> AsChain(const primitive::Call& call);

inline constexpr std::string_view kBandsRoutine = "bands";

}  // namespace limber
