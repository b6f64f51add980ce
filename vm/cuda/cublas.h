#pragma once

#include <cstddef>
#include <cstdint>

// The part of cuBLASLt's interface that Limber uses, which is the same in CUDA 12 and 13. Its own
// header comes only with the whole library. Every enum is an int, and every object a pointer.
namespace limber::cuda::cublas {

enum DataType : int { kFloat32 = 0, kFloat16 = 2, kBFloat16 = 14 };
enum ComputeType : int { kComputeFloat32 = 68, kComputeTf32 = 77 };
enum Operation : int { kAsItIs = 0, kTransposed = 1 };
enum Epilogue : int { kAddBias = 4 };
enum ProductAttribute : int { kFirstOperation = 3, kEpilogue = 7, kBiasPointer = 8 };
enum LayoutAttribute : int { kBatchCount = 5, kBatchStride = 6 };
// B's, C's and D's alignments follow the first.
enum PreferenceAttribute : int { kMostWorkspace = 1, kFirstAlignment = 5 };
inline constexpr int kAllocationFailed = 3;

struct Heuristic {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

#define LIMBER_CUBLAS_FUNCTIONS(X)                                                                 \
  X(cublasLtCreate, void** handle)                                                                 \
  X(cublasLtDestroy, void* handle)                                                                 \
  X(cublasLtMatmulDescCreate, void** product, int compute_type, int scale_type)                    \
  X(cublasLtMatmulDescDestroy, void* product)                                                      \
  X(cublasLtMatmulDescSetAttribute, void* product, int attribute, const void* value, size_t bytes) \
  X(cublasLtMatrixLayoutCreate, void** layout, int type, uint64_t rows, uint64_t columns,          \
    int64_t column_stride)                                                                         \
  X(cublasLtMatrixLayoutDestroy, void* layout)                                                     \
  X(cublasLtMatrixLayoutSetAttribute, void* layout, int attribute, const void* value,              \
    size_t bytes)                                                                                  \
  X(cublasLtMatmulPreferenceCreate, void** preference)                                             \
  X(cublasLtMatmulPreferenceDestroy, void* preference)                                             \
  X(cublasLtMatmulPreferenceSetAttribute, void* preference, int attribute, const void* value,      \
    size_t bytes)                                                                                  \
  X(cublasLtMatmulAlgoGetHeuristic, void* handle, void* product, void* a_layout, void* b_layout,   \
    void* c_layout, void* d_layout, void* preference, int most, void* heuristics, int* count)      \
  X(cublasLtMatmul, void* handle, void* product, const void* alpha, const void* a, void* a_layout, \
    const void* b, void* b_layout, const void* beta, const void* c, void* c_layout, void* d,       \
    void* d_layout, const void* algorithm, void* workspace, size_t workspace_bytes, void* stream)

}  // namespace limber::cuda::cublas
