#pragma once

#include <cstddef>

// The part of cuDNN 9's interface that Limber uses. Its own headers come only with the whole
// library. Every enum is an int, and every object a pointer.
namespace limber::cuda::cudnn {

enum DataType : int { kFloat32 = 0, kFloat16 = 2, kBFloat16 = 9 };
enum MathType : int { kTensorCores = 1, kNoTensorCores = 3 };
inline constexpr int kChannelsLast = 1;
inline constexpr int kCrossCorrelation = 1;
inline constexpr int kAlgorithms = 8;

struct Heuristic {
  int algorithm;
  int status;
  float time;
  size_t workspace_bytes;
  int is_deterministic;
  int math_type;
  int reserved[3];
};

#define LIMBER_CUDNN_FUNCTIONS(X)                                                               \
  X(cudnnCreate, void** handle)                                                                 \
  X(cudnnDestroy, void* handle)                                                                 \
  X(cudnnSetStream, void* handle, void* stream)                                                 \
  X(cudnnCreateTensorDescriptor, void** tensor)                                                 \
  X(cudnnDestroyTensorDescriptor, void* tensor)                                                 \
  X(cudnnSetTensor4dDescriptor, void* tensor, int format, int type, int n, int c, int h, int w) \
  X(cudnnCreateFilterDescriptor, void** filter)                                                 \
  X(cudnnDestroyFilterDescriptor, void* filter)                                                 \
  X(cudnnSetFilter4dDescriptor, void* filter, int type, int format, int k, int c, int h, int w) \
  X(cudnnCreateConvolutionDescriptor, void** window)                                            \
  X(cudnnDestroyConvolutionDescriptor, void* window)                                            \
  X(cudnnSetConvolution2dDescriptor, void* window, int pad_h, int pad_w, int stride_h,          \
    int stride_w, int dilation_h, int dilation_w, int mode, int compute_type)                   \
  X(cudnnSetConvolutionGroupCount, void* window, int groups)                                    \
  X(cudnnSetConvolutionMathType, void* window, int math_type)                                   \
  X(cudnnGetConvolutionForwardAlgorithm_v7, void* handle, void* x_tensor, void* filter,         \
    void* window, void* y_tensor, int most, int* count, void* heuristics)                       \
  X(cudnnGetConvolutionForwardWorkspaceSize, void* handle, void* x_tensor, void* filter,        \
    void* window, void* y_tensor, int algorithm, size_t* bytes)                                 \
  X(cudnnConvolutionForward, void* handle, const void* alpha, void* x_tensor, const void* x,    \
    void* filter, const void* w, void* window, int algorithm, void* workspace,                  \
    size_t workspace_bytes, const void* beta, void* y_tensor, void* y)

}  // namespace limber::cuda::cudnn
