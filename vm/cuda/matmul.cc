// cuBLAS is column-major, so it sees every matrix transposed, and computes transpose(b) x
// transpose(a): its first factor is b.

#include "vm/cuda/matmul.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/dtype.h"
#include "vm/cuda/shared_library.h"

namespace limber::cuda {
namespace {

using namespace cublas;  // NOLINT(google-build-using-namespace)

struct Library {
  Library() {
    // A library cannot be newer than the driver.
    constexpr std::array kNames = {"libcublasLt.so.13", "libcublasLt.so.12"};
    int version = 0;
    TheDriver().cuDriverGetVersion(&version);
    SharedLibrary library(absl::MakeSpan(kNames).subspan(version < 13000 ? 1 : 0),
                          InstallAdvice("cuBLAS", "nvidia-cublas-cu12", "nvidia-cublas"));
#define LIMBER_BIND(name, ...) library.Bind(#name, name);
    LIMBER_CUBLAS_FUNCTIONS(LIMBER_BIND)
#undef LIMBER_BIND
    status = library.status();
  }

#define LIMBER_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  LIMBER_CUBLAS_FUNCTIONS(LIMBER_DECLARE)
#undef LIMBER_DECLARE
  absl::Status status;
};

const Library& Cublas() {
  static const Library* const library = new Library;
  return *library;
}

// cuBLASLt puts the batches along an axis of the grid that ends at 65,535.
constexpr int64_t kMostBatches = 1 << 15;

absl::Status NoAlgorithm() {
  return absl::UnimplementedError("cuBLASLt has no algorithm for a product");
}

absl::Status Checked(int status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED)
    return Check(CUDA_ERROR_OUT_OF_MEMORY, "start cuBLASLt");
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return NoAlgorithm();
  return status == 0 ? absl::OkStatus()
                     : absl::InternalError(absl::StrCat("cuBLASLt failed with status ", status));
}

template <typename T>
absl::Status Set(auto setter, const Handle& object, int attribute, T value) {
  return Checked(setter(object.get(), attribute, &value, sizeof value));
}

int64_t AlignmentOf(const void* address, int64_t batch_stride_bytes) {
  return int64_t{1} << std::countr_zero(Address(address) | batch_stride_bytes | 256);
}

// Of row-major matrices.
absl::StatusOr<Handle> Layout(DType dtype, int64_t batches, int64_t rows, int64_t columns,
                              const Matrices& place) {
  const int type = dtype == DType::kFloat32   ? CUDA_R_32F
                   : dtype == DType::kFloat16 ? CUDA_R_16F
                                              : CUDA_R_16BF;
  void* created = nullptr;
  // A lone row may have any stride.
  LIMBER_RETURN_IF_ERROR(Checked(Cublas().cublasLtMatrixLayoutCreate(
      &created, type, columns, rows, std::max(place.row_stride, columns))));
  Handle layout(created, Cublas().cublasLtMatrixLayoutDestroy);
  const auto setter = Cublas().cublasLtMatrixLayoutSetAttribute;
  if (batches > 1) {
    LIMBER_RETURN_IF_ERROR(
        Set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batches)));
    LIMBER_RETURN_IF_ERROR(
        Set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, place.batch_stride));
  }
  return layout;
}

}  // namespace

absl::Status MatMul::OpenLibrary() { return Cublas().status; }

absl::StatusOr<MatMul::Plan> MatMul::MakePlan(const Key& key, const void* bias) const {
  const Library& library = Cublas();
  const MatMulSizes& s = key.sizes;
  if (std::max({s.rows, s.columns, s.depth, s.a.row_stride, s.b.row_stride}) > INT32_MAX)
    return NoAlgorithm();
  const auto dtype = static_cast<DType>(s.dtype);
  const bool turned = s.b_is_transposed != 0;
  LIMBER_ASSIGN_OR_RETURN(Handle b, Layout(dtype, s.batches, turned ? s.columns : s.depth,
                                           turned ? s.depth : s.columns, s.b));
  LIMBER_ASSIGN_OR_RETURN(Handle a, Layout(dtype, s.batches, s.rows, s.depth, s.a));
  LIMBER_ASSIGN_OR_RETURN(Handle out, Layout(DType::kFloat32, s.batches, s.rows, s.columns,
                                             {0, s.rows * s.columns, s.columns}));

  void* created = nullptr;
  LIMBER_RETURN_IF_ERROR(Checked(library.cublasLtMatmulDescCreate(
      &created, s.allows_tf32 != 0 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
      CUDA_R_32F)));
  Handle product(created, library.cublasLtMatmulDescDestroy);
  const auto describe = library.cublasLtMatmulDescSetAttribute;
  LIMBER_RETURN_IF_ERROR(
      Set(describe, product, CUBLASLT_MATMUL_DESC_TRANSA, turned ? CUBLAS_OP_T : CUBLAS_OP_N));
  if (bias != nullptr) {
    LIMBER_RETURN_IF_ERROR(
        Set(describe, product, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS));
    LIMBER_RETURN_IF_ERROR(Set(describe, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias));
  }

  LIMBER_RETURN_IF_ERROR(Checked(library.cublasLtMatmulPreferenceCreate(&created)));
  const Handle preference(created, library.cublasLtMatmulPreferenceDestroy);
  const auto prefer = library.cublasLtMatmulPreferenceSetAttribute;
  LIMBER_RETURN_IF_ERROR(
      Set(prefer, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes}));
  const auto [of_b, of_a, of_out] = key.alignments;
  for (const auto& [attribute, alignment] :
       {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, of_b),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, of_a),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, of_out),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, of_out)}) {
    LIMBER_RETURN_IF_ERROR(Set(prefer, preference, attribute, static_cast<uint32_t>(alignment)));
  }
  Heuristic choice{};
  int count = 0;
  LIMBER_RETURN_IF_ERROR(Checked(library.cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), product.get(), b.get(), a.get(), out.get(), out.get(), preference.get(), 1,
      &choice, &count)));
  if (count == 0) return NoAlgorithm();
  return Plan{std::move(product), {std::move(b), std::move(a), std::move(out)}, choice};
}

absl::Status MatMul::Run(const MatMulSizes& sizes, const LibraryCall& call) {
  const Library& library = Cublas();
  if (!handle_) {
    void* created = nullptr;
    LIMBER_RETURN_IF_ERROR(Checked(library.cublasLtCreate(&created)));
    handle_ = Handle(created, library.cublasLtDestroy);
  }
  for (int64_t first = 0; first < sizes.batches; first += kMostBatches) {
    MatMulSizes part = sizes;
    part.batches = std::min(kMostBatches, sizes.batches - first);
    part.a.offset += first * sizes.a.batch_stride;
    part.b.offset += first * sizes.b.batch_stride;
    LIMBER_RETURN_IF_ERROR(RunPart(
        part, static_cast<float*>(call.buffers[2]) + first * sizes.rows * sizes.columns, call));
  }
  return absl::OkStatus();
}

absl::Status MatMul::RunPart(const MatMulSizes& sizes, float* out, const LibraryCall& call) {
  const Library& library = Cublas();
  const int64_t element = ByteSize(static_cast<DType>(sizes.dtype));
  const void* const a = static_cast<std::byte*>(call.buffers[0]) + sizes.a.offset * element;
  const void* const b = static_cast<std::byte*>(call.buffers[1]) + sizes.b.offset * element;
  const void* const bias = call.buffers.size() > 3 ? call.buffers[3] : nullptr;

  const int64_t out_stride = sizes.batches > 1 ? sizes.rows * sizes.columns : 0;
  Key key = {sizes,
             {AlignmentOf(b, sizes.b.batch_stride * element),
              AlignmentOf(a, sizes.a.batch_stride * element),
              AlignmentOf(out, out_stride * ByteSize(DType::kFloat32))},
             bias != nullptr};
  key.sizes.a.offset = key.sizes.b.offset = 0;
  LIMBER_ASSIGN_OR_RETURN(const Plan* plan, plans_.Get(key, [&] { return MakePlan(key, bias); }));
  if (bias != nullptr)
    LIMBER_RETURN_IF_ERROR(Set(library.cublasLtMatmulDescSetAttribute, plan->product,
                               CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias));
  constexpr float kOne = 1;
  constexpr float kZero = 0;
  const auto& [b_layout, a_layout, out_layout] = plan->layouts;
  return Checked(
      library.cublasLtMatmul(handle_.get(), plan->product.get(), &kOne, b, b_layout.get(), a,
                             a_layout.get(), &kZero, out, out_layout.get(), out, out_layout.get(),
                             plan->choice.algorithm, call.workspace, kWorkspaceBytes, call.stream));
}

}  // namespace limber::cuda
