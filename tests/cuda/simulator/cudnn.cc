// libcudnn, as far as Limber calls it.

#include "vm/cuda/cudnn.h"

#include <algorithm>
#include <vector>

#include "tests/cuda/simulator/device.h"

namespace limber::simulator {
namespace {

using namespace cuda::cudnn;  // NOLINT(google-build-using-namespace)

constexpr int kBadParameter = 2000;

struct Handle {
  void* stream;
};

// Images or filters, with the channels last.
struct Tensor {
  int64_t Offset(int64_t item, int64_t y, int64_t x) const {
    return ((item * height + y) * width + x) * channels;
  }

  std::vector<float> Read(const void* data) const {
    std::vector<float> values(Offset(count, 0, 0));
    for (int64_t i = 0; i < values.size(); ++i) values[i] = Floats{data, dtype}.Get(i);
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
  if (format != kChannelsLast || std::min({n, c, h, w}) <= 0) return kBadParameter;
  const DType dtype = type == kFloat32   ? DType::kFloat32
                      : type == kFloat16 ? DType::kFloat16
                                         : DType::kBFloat16;
  As<Tensor>(tensor) = {dtype, n, c, h, w};
  return 0;
}

void Convolve(const Tensor& in, const void* x, const Tensor& filters, const void* w,
              const Window& window, const Tensor& out, void* y) {
  const std::vector<float> inputs = in.Read(x);
  const std::vector<float> weights = filters.Read(w);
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
  if (std::min(pad_h, pad_w) < 0 || mode != kCrossCorrelation) return kBadParameter;
  As<Window>(window) = {{pad_h, stride_h, dilation_h}, {pad_w, stride_w, dilation_w}};
  return 0;
}

int cudnnSetConvolutionGroupCount(void* window, int groups) {
  As<Window>(window).groups = groups;
  return 0;
}

int cudnnSetConvolutionMathType(void*, int) { return 0; }

int cudnnGetConvolutionForwardAlgorithm_v7(void*, void*, void*, void*, void*, int, int* count,
                                           void* heuristics) {
  As<Heuristic>(heuristics) = {};
  *count = 1;
  return 0;
}

int cudnnGetConvolutionForwardWorkspaceSize(void*, void*, void*, void*, void*, int, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnConvolutionForward(void* handle, const void*, void* x_tensor, const void* x, void* filter,
                            const void* w, void* window, int, void*, size_t, const void*,
                            void* y_tensor, void* y) {
  const Tensor in = As<Tensor>(x_tensor);
  const Tensor filters = As<Tensor>(filter);
  const Tensor out = As<Tensor>(y_tensor);
  const Window slide = As<Window>(window);
  if (out.count != in.count || out.channels != filters.count ||
      in.channels != filters.channels * slide.groups ||
      out.height != slide.down.Outputs(in.height, filters.height) ||
      out.width != slide.across.Outputs(in.width, filters.width) || in.dtype != filters.dtype ||
      in.dtype != out.dtype) {
    return kBadParameter;
  }
  Enqueue(As<Handle>(handle).stream, [=] { Convolve(in, x, filters, w, slide, out, y); });
  return 0;
}

}  // extern "C"

}  // namespace limber::simulator
