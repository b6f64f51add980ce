// libcublasLt, as far as Limber calls it. Matrices are column-major.

#include "vm/cuda/cublas.h"

#include <array>
#include <cstring>
#include <map>
#include <vector>

#include "tests/cuda/simulator/device.h"

namespace limber::simulator {
namespace {

using namespace cuda::cublas;  // NOLINT(google-build-using-namespace)

// A product, a layout or a preference.
struct Object {
  int64_t Get(int attribute, int64_t otherwise) const {
    return attributes.contains(attribute) ? attributes.at(attribute) : otherwise;
  }

  DType dtype = DType::kFloat32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t column_stride = 0;
  std::map<int, int64_t> attributes;
};

Object& As(void* object) { return *static_cast<Object*>(object); }

int Create(void** place, const Object& object = {}) {
  *place = new Object(object);
  return 0;
}

int Destroy(void* object) {
  delete &As(object);
  return 0;
}

int Set(void* object, int attribute, const void* value, size_t bytes, size_t expected) {
  if (bytes != expected) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(As(object).attributes[attribute] = 0), value, bytes);
  return 0;
}

// One matrix of a batch, with the lines that a product sums along side by side.
std::vector<float> Read(const void* data, const Object& layout, int64_t batch, bool by_rows) {
  const Floats floats = {data, layout.dtype};
  std::vector<float> values(layout.rows * layout.columns);
  for (int64_t column = 0; column < layout.columns; ++column) {
    for (int64_t row = 0; row < layout.rows; ++row) {
      values[by_rows ? row * layout.columns + column : column * layout.rows + row] =
          floats.Get(batch * layout.Get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0) +
                     column * layout.column_stride + row);
    }
  }
  return values;
}

}  // namespace

extern "C" {

#define LIMBER_DECLARE(name, ...) int name(__VA_ARGS__);
LIMBER_CUBLAS_FUNCTIONS(LIMBER_DECLARE)

int cublasLtCreate(void** handle) { return Create(handle); }
int cublasLtMatmulDescCreate(void** product, int, int) { return Create(product); }
int cublasLtMatmulPreferenceCreate(void** preference) { return Create(preference); }
int cublasLtDestroy(void* handle) { return Destroy(handle); }
int cublasLtMatmulDescDestroy(void* product) { return Destroy(product); }
int cublasLtMatmulPreferenceDestroy(void* preference) { return Destroy(preference); }
int cublasLtMatrixLayoutDestroy(void* layout) { return Destroy(layout); }

int cublasLtMatrixLayoutCreate(void** layout, int type, uint64_t rows, uint64_t columns,
                               int64_t column_stride) {
  if (rows == 0 || columns == 0 || column_stride < rows) return CUBLAS_STATUS_INVALID_VALUE;
  const DType dtype = type == CUDA_R_32F   ? DType::kFloat32
                      : type == CUDA_R_16F ? DType::kFloat16
                                           : DType::kBFloat16;
  return Create(layout,
                {dtype, static_cast<int64_t>(rows), static_cast<int64_t>(columns), column_stride});
}

int cublasLtMatmulDescSetAttribute(void* product, int attribute, const void* value, size_t bytes) {
  return Set(product, attribute, value, bytes,
             attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? 8 : 4);
}

int cublasLtMatrixLayoutSetAttribute(void* layout, int attribute, const void* value, size_t bytes) {
  return Set(layout, attribute, value, bytes,
             attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ? 8 : 4);
}

int cublasLtMatmulPreferenceSetAttribute(void* preference, int attribute, const void* value,
                                         size_t bytes) {
  return Set(preference, attribute, value, bytes,
             attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4);
}

// The algorithm is the alignments that it was promised.
int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void* preference, int,
                                   void* heuristics, int* count) {
  for (int operand = 0; operand < 4; ++operand) {
    static_cast<Heuristic*>(heuristics)->algorithm[operand] =
        As(preference).Get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + operand, 256);
  }
  *count = Pretends("no_algorithm") ? 0 : 1;
  return 0;
}

int cublasLtMatmul(void*, void* product, const void* alpha, const void* a, void* a_layout,
                   const void* b, void* b_layout, const void* beta, const void* c, void*, void* d,
                   void* d_layout, const void* algorithm, void* workspace, size_t workspace_bytes,
                   void* stream) {
  Bytes(reinterpret_cast<uint64_t>(workspace), workspace_bytes);
  for (const auto* alignment = static_cast<const uint64_t*>(algorithm);
       const void* operand : std::array<const void*, 4>{a, b, c, d}) {
    if (reinterpret_cast<uint64_t>(operand) % *alignment++ != 0) Fail("a matrix is misaligned");
  }
  const Object first = As(a_layout);
  const Object second = As(b_layout);
  const Object result = As(d_layout);
  const bool turned = As(product).Get(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N) == CUBLAS_OP_T;
  const int64_t depth = second.rows;
  if ((turned ? first.rows : first.columns) != depth ||
      (turned ? first.columns : first.rows) != result.rows || second.columns != result.columns ||
      first.dtype != second.dtype || *static_cast<const float*>(alpha) != 1 ||
      *static_cast<const float*>(beta) != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const bool has_bias = As(product).Get(CUBLASLT_MATMUL_DESC_EPILOGUE, 0) == CUBLASLT_EPILOGUE_BIAS;
  const Floats bias = {
      reinterpret_cast<void*>(As(product).Get(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0)), result.dtype};
  if (result.Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1) > UINT16_MAX) Fail("too many batches");
  EnqueueLaunch(stream, "cublasLt", 0, [=] {
    for (int64_t batch = 0; batch < result.Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); ++batch) {
      const std::vector<float> rows = Read(a, first, batch, /*by_rows=*/!turned);
      const std::vector<float> columns = Read(b, second, batch, /*by_rows=*/false);
      for (int64_t column = 0; column < result.columns; ++column) {
        for (int64_t row = 0; row < result.rows; ++row) {
          float sum = 0;
          for (int64_t k = 0; k < depth; ++k)
            sum += rows[row * depth + k] * columns[column * depth + k];
          Floats{d, result.dtype}.Set(
              batch * result.Get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0) +
                  column * result.column_stride + row,
              has_bias ? sum + bias.Get(row) : sum);
        }
      }
    }
  });
  return 0;
}

}  // extern "C"

}  // namespace limber::simulator
