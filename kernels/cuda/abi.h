#pragma once

#include <cstdint>

// All that is frozen between a `.vmb` file's GPU code and the runtime. Saved programs depend on
// these layouts: never move a field.
namespace limber::cuda {

// A generated kernel's parameters are 8 bytes each: the address of an abi::Fault, a number to add
// to the site that it reports there, its buffers, and its sizes. The last size is how many blocks
// it has work for, but it is right on any number of them.
inline constexpr int kBlockThreads = 128;
inline constexpr int kWarpThreads = 32;
inline constexpr int kMaxArguments = 500;  // Parameters may take 4 KB.

// Every tensor on the GPU starts on this boundary.
inline constexpr int kAlignment = 16;

// The rest are the sizes of calls to NVIDIA's libraries. `dtype` is that of the operands: float32,
// float16 or bfloat16. Sums are made in float32.

// Element (row, column) of matrix `batch` is at offset + batch * batch_stride + row * row_stride +
// column.
struct Matrices {
  int64_t offset;
  int64_t batch_stride;
  int64_t row_stride;
};

// Its buffers are a, b, the dense float32 result, and perhaps a float32 bias for each column. With
// a depth of 0 it writes nothing.
struct MatMulSizes {
  int64_t dtype;
  int64_t allows_tf32;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t b_is_transposed;
  Matrices a;
  Matrices b;
};

struct ConvolutionAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t padding;  // at each end
};

// Its buffers are the images, the filters and the result, each of `dtype` with the channels last.
struct ConvolutionSizes {
  int64_t dtype;
  int64_t allows_tf32;
  int64_t batches;
  ConvolutionAxis height;
  ConvolutionAxis width;
  int64_t groups;
  int64_t in_channels;   // of one group
  int64_t out_channels;  // of one group
};

}  // namespace limber::cuda
