// Holds Limber's declarations of cuBLASLt and cuDNN to NVIDIA's headers. Compiling it is the test.

#include <cublasLt.h>
#include <cudnn.h>

#include <cstddef>
#include <type_traits>

#include "vm/cuda/cublas.h"
#include "vm/cuda/cudnn.h"

namespace {

namespace cublas = limber::cuda::cublas;
namespace cudnn = limber::cuda::cudnn;

// Whether `Ours` may stand for `Theirs` in a call or a struct.
template <typename Ours, typename Theirs>
constexpr bool kStandsFor = std::is_same_v<Ours, Theirs>;
template <typename Theirs>
  requires std::is_enum_v<Theirs>
constexpr bool kStandsFor<int, Theirs> = sizeof(Theirs) == sizeof(int);
template <typename Ours, typename Theirs>
constexpr bool kStandsFor<Ours*, Theirs*> = (std::is_void_v<Ours> && !std::is_pointer_v<Theirs> &&
                                             std::is_const_v<Ours> == std::is_const_v<Theirs>) ||
                                            kStandsFor<Ours, Theirs>;

template <typename... Ours, typename Status, typename... Theirs>
constexpr bool Agree(int (*)(Ours...), Status (*)(Theirs...)) {
  return kStandsFor<int, Status> && (kStandsFor<Ours, Theirs> && ...);
}

#define LIMBER_CHECK_FUNCTION(name, ...) \
  static_assert(Agree(static_cast<int (*)(__VA_ARGS__)>(nullptr), &::name), #name);
LIMBER_CUBLAS_FUNCTIONS(LIMBER_CHECK_FUNCTION)
LIMBER_CUDNN_FUNCTIONS(LIMBER_CHECK_FUNCTION)

#define LIMBER_CHECK_CONSTANT(name, value) static_assert(::name == (value), #name);
LIMBER_CUBLAS_CONSTANTS(LIMBER_CHECK_CONSTANT)
LIMBER_CUDNN_CONSTANTS(LIMBER_CHECK_CONSTANT)

#define LIMBER_CHECK_FIELD(ours, theirs)                            \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                kStandsFor<decltype(Ours::ours), decltype(Theirs::theirs)>);

namespace product_heuristic {
using Ours = cublas::Heuristic;
using Theirs = cublasLtMatmulHeuristicResult_t;
static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs));
LIMBER_CHECK_FIELD(algorithm, algo.data)
LIMBER_CHECK_FIELD(workspace_bytes, workspaceSize)
LIMBER_CHECK_FIELD(status, state)
LIMBER_CHECK_FIELD(waves, wavesCount)
}  // namespace product_heuristic

namespace convolution_heuristic {
using Ours = cudnn::Heuristic;
using Theirs = cudnnConvolutionFwdAlgoPerf_t;
static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs));
LIMBER_CHECK_FIELD(algorithm, algo)
LIMBER_CHECK_FIELD(status, status)
LIMBER_CHECK_FIELD(time, time)
LIMBER_CHECK_FIELD(workspace_bytes, memory)
LIMBER_CHECK_FIELD(is_deterministic, determinism)
LIMBER_CHECK_FIELD(math_type, mathType)
}  // namespace convolution_heuristic

}  // namespace
