// libcudnn, as far as Limber calls it.

#include "vm/cuda/cudnn.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "tests/cuda/simulator/device.h"

namespace limber::simulator {
namespace {

using namespace cuda::cudnn;  // NOLINT(google-build-using-namespace)

constexpr int kTensorCoreAlgorithm = 1;

struct Handle {
  void* stream;
};

// Images or filters, with the channels last.
struct Tensor {
  int64_t Offset(int64_t item, int64_t y, int64_t x) const {
    return ((item * height + y) * width + x) * channels;
  }

  std::vector<float> Read(const void* data, bool in_tf32) const {
    std::vector<float> values(Offset(count, 0, 0));
    for (int64_t i = 0; i < values.size(); ++i) {
      const auto bits = std::bit_cast<uint32_t>(Floats{data, dtype}.Get(i));
      values[i] = std::bit_cast<float>(in_tf32 ? (bits + 0x1000) & ~0x1fffU : bits);
    }
    return values;
  }

  DType dtype;
  int count;
  int channels;
  int height;
  int width;
};

struct Axis {
  int Outputs(int inputs, int taps) const {
    return 1 + (inputs + 2 * padding - (taps - 1) * dilation - 1) / stride;
  }
  int Input(int output, int tap) const { return output * stride + tap * dilation - padding; }

  int padding;
  int stride;
  int dilation;
};

struct Window {
  Axis down;
  Axis across;
  int groups = 1;
  int math_type = CUDNN_DEFAULT_MATH;
};

template <typename T>
T& As(void* object) {
  return *static_cast<T*>(object);
}

template <typename T>
int Create(void** place) {
  *place = new T{};
  return 0;
}

template <typename T>
int Destroy(void* object) {
  delete &As<T>(object);
  return 0;
}

int Describe(void* tensor, int format, int type, int n, int c, int h, int w) {
  if (format != CUDNN_TENSOR_NHWC || std::min({n, c, h, w}) <= 0) return CUDNN_STATUS_BAD_PARAM;
  const DType dtype = type == CUDNN_DATA_FLOAT  ? DType::kFloat32
                      : type == CUDNN_DATA_HALF ? DType::kFloat16
                                                : DType::kBFloat16;
  As<Tensor>(tensor) = {dtype, n, c, h, w};
  return 0;
}

void Convolve(const Tensor& in, const void* x, const Tensor& filters, const void* w,
              const Window& window, const Tensor& out, void* y) {
  const bool in_tf32 = window.math_type != CUDNN_FMA_MATH;
  const std::vector<float> inputs = in.Read(x, in_tf32);
  const std::vector<float> weights = filters.Read(w, in_tf32);
  for (int64_t i = 0; i < out.Offset(out.count, 0, 0); ++i) {
    const int filter = static_cast<int>(i % out.channels);
    const int pixel = static_cast<int>(i / out.channels);
    const int first_channel = filter / (out.channels / window.groups) * filters.channels;
    float sum = 0;
    for (int tap = 0; tap < filters.height * filters.width; ++tap) {
      const int row = window.down.Input(pixel / out.width % out.height, tap / filters.width);
      const int column = window.across.Input(pixel % out.width, tap % filters.width);
      if (row < 0 || row >= in.height || column < 0 || column >= in.width) continue;
      const float* const input =
          &inputs[in.Offset(pixel / out.width / out.height, row, column) + first_channel];
      const float* const weight = &weights[filters.Offset(filter, 0, tap)];
      for (int c = 0; c < filters.channels; ++c) sum += input[c] * weight[c];
    }
    Floats{y, out.dtype}.Set(i, sum);
  }
}

}  // namespace

extern "C" {

#define LIMBER_DECLARE(name, ...) int name(__VA_ARGS__);
LIMBER_CUDNN_FUNCTIONS(LIMBER_DECLARE)

int cudnnCreate(void** handle) { return Create<Handle>(handle); }
int cudnnCreateTensorDescriptor(void** tensor) { return Create<Tensor>(tensor); }
int cudnnCreateFilterDescriptor(void** filter) { return Create<Tensor>(filter); }
int cudnnCreateConvolutionDescriptor(void** window) { return Create<Window>(window); }
int cudnnDestroy(void* handle) { return Destroy<Handle>(handle); }
int cudnnDestroyTensorDescriptor(void* tensor) { return Destroy<Tensor>(tensor); }
int cudnnDestroyFilterDescriptor(void* filter) { return Destroy<Tensor>(filter); }
int cudnnDestroyConvolutionDescriptor(void* window) { return Destroy<Window>(window); }

int cudnnSetStream(void* handle, void* stream) {
  As<Handle>(handle).stream = stream;
  return 0;
}

int cudnnSetTensor4dDescriptor(void* tensor, int format, int type, int n, int c, int h, int w) {
  return Describe(tensor, format, type, n, c, h, w);
}

int cudnnSetFilter4dDescriptor(void* filter, int type, int format, int k, int c, int h, int w) {
  return Describe(filter, format, type, k, c, h, w);
}

int cudnnSetConvolution2dDescriptor(void* window, int pad_h, int pad_w, int stride_h, int stride_w,
                                    int dilation_h, int dilation_w, int mode, int) {
  if (std::min(pad_h, pad_w) < 0 || mode != CUDNN_CROSS_CORRELATION) return CUDNN_STATUS_BAD_PARAM;
  As<Window>(window) = {{pad_h, stride_h, dilation_h}, {pad_w, stride_w, dilation_w}};
  return 0;
}

int cudnnSetConvolutionGroupCount(void* window, int groups) {
  As<Window>(window).groups = groups;
  return 0;
}

int cudnnSetConvolutionMathType(void* window, int math_type) {
  As<Window>(window).math_type = math_type;
  return 0;
}

int cudnnGetConvolutionForwardAlgorithm_v7(void*, void*, void*, void*, void*, int, int* count,
                                           void* heuristics) {
  // Whatever was asked for, the best rounds to TF32, and the next does unless it is told not to.
  auto* const listed = static_cast<Heuristic*>(heuristics);
  listed[0] = {.algorithm = kTensorCoreAlgorithm, .math_type = CUDNN_TENSOR_OP_MATH};
  listed[1] = {.math_type = CUDNN_DEFAULT_MATH};
  *count = 2;
  return 0;
}

int cudnnGetConvolutionForwardWorkspaceSize(void*, void*, void*, void*, void*, int, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnConvolutionForward(void* handle, const void*, void* x_tensor, const void* x, void* filter,
                            const void* w, void* window, int algorithm, void*, size_t, const void*,
                            void* y_tensor, void* y) {
  const Tensor in = As<Tensor>(x_tensor);
  const Tensor filters = As<Tensor>(filter);
  const Tensor out = As<Tensor>(y_tensor);
  Window slide = As<Window>(window);
  if (algorithm == kTensorCoreAlgorithm) slide.math_type = CUDNN_TENSOR_OP_MATH;
  if (out.count != in.count || out.channels != filters.count ||
      in.channels != filters.channels * slide.groups ||
      out.height != slide.down.Outputs(in.height, filters.height) ||
      out.width != slide.across.Outputs(in.width, filters.width) || in.dtype != filters.dtype ||
      in.dtype != out.dtype) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  EnqueueLaunch(As<Handle>(handle).stream, "cudnn", 0,
                [=] { Convolve(in, x, filters, w, slide, out, y); });
  return 0;
}

}  // extern "C"

}  // namespace limber::simulator
