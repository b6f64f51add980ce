#include "vm/cuda/convolution.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/dtype.h"
#include "vm/cuda/cudnn.h"
#include "vm/cuda/shared_library.h"

namespace limber::cuda {
namespace {

using namespace cudnn;  // NOLINT(google-build-using-namespace)

struct Library {
  Library() {
    SharedLibrary library({"libcudnn.so.9"},
                          InstallAdvice("cuDNN 9", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13"));
#define LIMBER_BIND(name, ...) library.Bind(#name, name);
    LIMBER_CUDNN_FUNCTIONS(LIMBER_BIND)
#undef LIMBER_BIND
    status = library.status();
  }

#define LIMBER_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  LIMBER_CUDNN_FUNCTIONS(LIMBER_DECLARE)
#undef LIMBER_DECLARE
  absl::Status status;
};

const Library& Cudnn() {
  static const Library* const library = new Library;
  return *library;
}

absl::Status Checked(int status) {
  return status == 0 ? absl::OkStatus()
                     : absl::InternalError(absl::StrCat("cuDNN failed with status ", status));
}

absl::StatusOr<Handle> Create(int (*create)(void**), int (*destroy)(void*)) {
  void* created = nullptr;
  LIMBER_RETURN_IF_ERROR(Checked(create(&created)));
  return Handle(created, destroy);
}

int64_t InputsOfImage(const ConvolutionSizes& s) {
  return s.height.input * s.width.input * s.groups * s.in_channels;
}
int64_t OutputsOfImage(const ConvolutionSizes& s) {
  return s.height.output * s.width.output * s.groups * s.out_channels;
}

}  // namespace

absl::Status Convolution::OpenLibrary() { return Cudnn().status; }

absl::StatusOr<Convolution::Plan> Convolution::MakePlan(const ConvolutionSizes& s) const {
  const Library& library = Cudnn();
  const auto dtype = static_cast<DType>(s.dtype);
  const int type = dtype == DType::kFloat32   ? CUDNN_DATA_FLOAT
                   : dtype == DType::kFloat16 ? CUDNN_DATA_HALF
                                              : CUDNN_DATA_BFLOAT16;
  const auto create_tensor = [&] {
    return Create(library.cudnnCreateTensorDescriptor, library.cudnnDestroyTensorDescriptor);
  };
  LIMBER_ASSIGN_OR_RETURN(Handle input, create_tensor());
  LIMBER_ASSIGN_OR_RETURN(Handle output, create_tensor());
  LIMBER_ASSIGN_OR_RETURN(Handle filter, Create(library.cudnnCreateFilterDescriptor,
                                                library.cudnnDestroyFilterDescriptor));
  LIMBER_ASSIGN_OR_RETURN(Handle window, Create(library.cudnnCreateConvolutionDescriptor,
                                                library.cudnnDestroyConvolutionDescriptor));
  const ConvolutionAxis& h = s.height;
  const ConvolutionAxis& w = s.width;
  // cuDNN's default would round float32 to TF32.
  const bool is_exact = dtype == DType::kFloat32 && s.allows_tf32 == 0;
  const int wanted_math = is_exact ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
  for (const int status :
       {library.cudnnSetTensor4dDescriptor(input.get(), CUDNN_TENSOR_NHWC, type, s.batches,
                                           s.groups * s.in_channels, h.input, w.input),
        library.cudnnSetTensor4dDescriptor(output.get(), CUDNN_TENSOR_NHWC, type, s.batches,
                                           s.groups * s.out_channels, h.output, w.output),
        library.cudnnSetFilter4dDescriptor(filter.get(), type, CUDNN_TENSOR_NHWC,
                                           s.groups * s.out_channels, s.in_channels, h.kernel,
                                           w.kernel),
        library.cudnnSetConvolution2dDescriptor(window.get(), h.padding, w.padding, h.stride,
                                                w.stride, h.dilation, w.dilation,
                                                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        library.cudnnSetConvolutionGroupCount(window.get(), s.groups),
        library.cudnnSetConvolutionMathType(window.get(), wanted_math)}) {
    LIMBER_RETURN_IF_ERROR(Checked(status));
  }

  // An algorithm may be listed with tensor cores and without.
  Heuristic listed[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
  int count = 0;
  LIMBER_RETURN_IF_ERROR(Checked(library.cudnnGetConvolutionForwardAlgorithm_v7(
      handle_.get(), input.get(), filter.get(), window.get(), output.get(), std::size(listed),
      &count, listed)));
  std::vector<Heuristic> best_first(listed, listed + count);
  best_first.push_back(
      {.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, .math_type = wanted_math});
  for (const Heuristic& choice : best_first) {
    const bool needs_tensor_cores =
        choice.math_type != CUDNN_FMA_MATH && choice.math_type != CUDNN_DEFAULT_MATH;
    if (choice.status != 0 || (is_exact && needs_tensor_cores)) continue;
    LIMBER_RETURN_IF_ERROR(Checked(library.cudnnSetConvolutionMathType(
        window.get(), is_exact ? wanted_math : choice.math_type)));
    size_t bytes = 0;
    if (library.cudnnGetConvolutionForwardWorkspaceSize(handle_.get(), input.get(), filter.get(),
                                                        window.get(), output.get(),
                                                        choice.algorithm, &bytes) == 0 &&
        bytes <= kWorkspaceBytes) {
      return Plan{std::move(input), std::move(filter), std::move(window), std::move(output),
                  choice.algorithm};
    }
  }
  return absl::UnimplementedError("cuDNN has no algorithm for a convolution");
}

absl::Status Convolution::Run(const ConvolutionSizes& sizes, const LibraryCall& call) {
  if (sizes.batches == 0 || OutputsOfImage(sizes) == 0) return absl::OkStatus();
  const int64_t element = ByteSize(static_cast<DType>(sizes.dtype));
  if (InputsOfImage(sizes) == 0) {
    return Check(
        TheDriver().cuMemsetD8Async(Address(call.buffers[2]), 0,
                                    sizes.batches * OutputsOfImage(sizes) * element, call.stream),
        "clear a tensor");
  }
  // cuDNN counts in int32, so a large batch goes in parts, each of which stays aligned.
  const int64_t most_images = INT32_MAX / std::max(InputsOfImage(sizes), OutputsOfImage(sizes));
  const int64_t image_alignment = std::gcd(InputsOfImage(sizes), OutputsOfImage(sizes)) * element;
  const int64_t unit = kAlignment / std::gcd(kAlignment, image_alignment);
  const int64_t step = most_images >= sizes.batches ? sizes.batches : most_images / unit * unit;
  if (step == 0)
    return absl::InvalidArgumentError(
        "the images are too large for cuDNN: use a smaller batch, or --target cpu");

  const Library& library = Cudnn();
  if (!handle_) {
    LIMBER_ASSIGN_OR_RETURN(handle_, Create(library.cudnnCreate, library.cudnnDestroy));
  }
  LIMBER_RETURN_IF_ERROR(Checked(library.cudnnSetStream(handle_.get(), call.stream)));
  for (int64_t first = 0; first < sizes.batches; first += step) {
    ConvolutionSizes part = sizes;
    part.batches = std::min(step, sizes.batches - first);
    LIMBER_ASSIGN_OR_RETURN(const Plan* plan, plans_.Get(part, [&] { return MakePlan(part); }));
    constexpr float kOne = 1;
    constexpr float kZero = 0;
    const void* const x =
        static_cast<std::byte*>(call.buffers[0]) + first * InputsOfImage(sizes) * element;
    void* const y =
        static_cast<std::byte*>(call.buffers[2]) + first * OutputsOfImage(sizes) * element;
    LIMBER_RETURN_IF_ERROR(Checked(library.cudnnConvolutionForward(
        handle_.get(), &kOne, plan->input.get(), x, plan->filter.get(), call.buffers[1],
        plan->window.get(), plan->algorithm, call.workspace, kWorkspaceBytes, &kZero,
        plan->output.get(), y)));
  }
  return absl::OkStatus();
}

}  // namespace limber::cuda
