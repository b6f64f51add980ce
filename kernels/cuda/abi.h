#pragma once

#include <cstdint>

#include "kernels/operands.h"

// All that is frozen between a `.vmb` file's GPU code and the runtime. Saved programs depend on
// these layouts: never move a field.
namespace limber::cuda {

// A launch has a record of 8-byte words: the address of an abi::Fault, a number to add to the site
// that it reports there, its buffers, and its sizes. A generated kernel's last size is how many
// blocks it has work for, but it is right on any number of them. Its one parameter is the record's
// address in the GPU's memory, so that one graph serves any sizes and buffers. In format version 1,
// each word is a parameter.
inline constexpr int kRecordHeadWords = 2;
inline constexpr int kBlockThreads = 128;
inline constexpr int kWarpThreads = 32;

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
// a depth of 0 it writes nothing. From version 2, a plain kernel of its name takes the same record.
template <template <typename> typename As>
struct MatMulSizesOf {
  As<int64_t> dtype;
  As<int64_t> allows_tf32;
  As<int64_t> batches;
  As<int64_t> rows;
  As<int64_t> columns;
  As<int64_t> depth;
  As<int64_t> b_is_transposed;
  As<Matrices> a;
  As<Matrices> b;
};
using MatMulSizes = MatMulSizesOf<Plain>;

// Its buffers are the images, the filters and the result, each of `dtype` with the channels last.
// Both ends of an axis have the same padding.
template <template <typename> typename As>
struct ConvolutionSizesOf {
  As<int64_t> dtype;
  As<int64_t> allows_tf32;
  As<int64_t> batches;
  ConvolutionAxisOf<As> height;
  ConvolutionAxisOf<As> width;
  As<int64_t> groups;
  As<int64_t> in_channels;   // of one group
  As<int64_t> out_channels;  // of one group
};
using ConvolutionSizes = ConvolutionSizesOf<Plain>;

}  // namespace limber::cuda
