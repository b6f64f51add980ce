#pragma once

#include <cstddef>
#include <cstdint>

// The part of cuBLASLt's interface that Limber uses, which is the same in CUDA 12 and 13. Every
// enum is an int, and every object a pointer. tests/cuda/headers holds all of it to NVIDIA's own
// header, which the build does not need.
namespace limber::cuda::cublas {

#define LIMBER_CUBLAS_CONSTANTS(X)                  \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)                  \
  X(CUBLAS_STATUS_INVALID_VALUE, 7)                 \
  X(CUBLAS_STATUS_NOT_SUPPORTED, 15)                \
  X(CUDA_R_32F, 0)                                  \
  X(CUDA_R_16F, 2)                                  \
  X(CUDA_R_16BF, 14)                                \
  X(CUBLAS_COMPUTE_32F, 68)                         \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)               \
  X(CUBLAS_OP_N, 0)                                 \
  X(CUBLAS_OP_T, 1)                                 \
  X(CUBLASLT_EPILOGUE_BIAS, 4)                      \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                 \
  X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)               \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)           \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)          \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)    \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

#define LIMBER_CONSTANT(name, value) inline constexpr int name = value;
LIMBER_CUBLAS_CONSTANTS(LIMBER_CONSTANT)
#undef LIMBER_CONSTANT

// cublasLtMatmulHeuristicResult_t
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
