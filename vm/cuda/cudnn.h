#pragma once

#include <cstddef>

// The part of cuDNN 9's interface that Limber uses. Every enum is an int, and every object a
// pointer. tests/cuda/headers holds all of it to NVIDIA's own headers, which the build does not
// need.
namespace limber::cuda::cudnn {

#define LIMBER_CUDNN_CONSTANTS(X)                \
  X(CUDNN_STATUS_BAD_PARAM, 2000)                \
  X(CUDNN_DATA_FLOAT, 0)                         \
  X(CUDNN_DATA_HALF, 2)                          \
  X(CUDNN_DATA_BFLOAT16, 9)                      \
  X(CUDNN_DEFAULT_MATH, 0)                       \
  X(CUDNN_TENSOR_OP_MATH, 1)                     \
  X(CUDNN_FMA_MATH, 3)                           \
  X(CUDNN_TENSOR_NHWC, 1)                        \
  X(CUDNN_CROSS_CORRELATION, 1)                  \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0) \
  X(CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8)

#define LIMBER_CONSTANT(name, value) inline constexpr int name = value;
LIMBER_CUDNN_CONSTANTS(LIMBER_CONSTANT)
#undef LIMBER_CONSTANT

// cudnnConvolutionFwdAlgoPerf_t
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
