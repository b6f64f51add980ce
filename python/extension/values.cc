#include "python/extension/values.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/narrow_elements.h"
#include "formats/array_tensor.h"
#include "formats/dlpack.h"
#include "python/extension/errors.h"
#include "python/extension/from_dlpack.h"
#include "python/extension/gpu_tensor.h"
#include "python/extension/strings.h"

namespace limber::python {
namespace {

constexpr std::string_view kWrittenRole = "the model writes to input";

// Unless each stride steps over all that the lesser ones reach, as after any slicing or
// transposing.
bool MayOverlapItself(PyArrayObject* array) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < PyArray_NDIM(array) && PyArray_SIZE(array) > 0; ++axis) {
    if (PyArray_DIM(array, axis) > 1)
      axes.emplace_back(std::abs(PyArray_STRIDE(array, axis)), PyArray_DIM(array, axis));
  }
  std::ranges::sort(axes);
  int64_t reach = PyArray_ITEMSIZE(array);
  for (const auto& [stride, size] : axes) {
    if (stride < reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

[[noreturn]] void Refuse(std::string_view role, const Port& port, std::string_view got) {
  Raise("InputError",
        absl::StrCat(role, " '", port.name, "': expected ", DescribeType(port), ", got ", got));
}

std::string DescribeObject(nb::handle object) {
  if (object.is_none()) return "None";
  if (!PyArray_Check(object.ptr())) {
    return absl::StrCat("an object of type ", TypeName(object));
  }
  return absl::StrCat(FromPython(object.attr("dtype").attr("name")), "[",
                      absl::StrJoin(ShapeOf(AsNumPy(object)), ", "), "]");
}

// C's long and long long are both int64, but have type numbers of their own.
bool HasType(PyArrayObject* array, DType dtype) {
  const int got = PyArray_TYPE(array);
  const int expected = DescrOf(dtype)->type_num;
  return got == expected || (PyTypeNum_ISINTEGER(got) && PyTypeNum_ISINTEGER(expected) &&
                             PyArray_EquivTypenums(got, expected) != 0);
}

template <typename T>
T OrRefuse(std::string_view role, const Port& port, absl::StatusOr<T> got) {
  if (!got.ok()) Refuse(role, port, got.status().message());
  return *std::move(got);
}

nb::object TensorToPython(const Tensor& tensor) {
  if (tensor.device() == Device::kCuda) return nb::cast(GpuTensor{tensor});
  if (tensor.dtype() == DType::kString) return StringsToPython(tensor);
  using Owner = std::shared_ptr<void>;
  ConvertNarrowElements(tensor);
  const nb::capsule base(new Owner(tensor.owner()),
                         [](void* owner) noexcept { delete static_cast<Owner*>(owner); });
  return WrapMemory(tensor.dtype(), static_cast<int>(tensor.shape().size()), tensor.shape().data(),
                    nullptr, tensor.data(), /*writable=*/true, base);
}

}  // namespace

OwnedValue Lender::Input(const Port& port, nb::handle object) {
  if (object.is_none() && port.is_optional) return {};
  if (port.is_written) return WrittenInput(port, object);
  if (!port.is_sequence) return InputTensor(port, object);
  if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object)) {
    Refuse("input", port, DescribeObject(object));
  }
  Sequence sequence;
  for (nb::handle element : nb::tuple(object)) sequence.push_back(InputTensor(port, element));
  return sequence;
}

std::variant<nb::object, Tensor> Lender::View(std::string_view role, const Port& port,
                                              nb::handle object, bool to_write) {
  nb::object array = nb::borrow(object);
  if (!PyArray_Check(object.ptr())) {
    if (!nb::hasattr(object, "__dlpack__")) Refuse(role, port, DescribeObject(object));
    const ForeignTensor foreign = OrRefuse(role, port, TakeThroughDlpack(object));
    if (to_write && !foreign.is_writable) Refuse(role, port, "a read-only array");
    if (OrRefuse(role, port, formats::FromDlpack(foreign.tensor->device)) == Device::kCuda) {
      arrays_.push_back(foreign.capsule);
      has_gpu_input_ |= !to_write;
      return OrRefuse(role, port, formats::BorrowDlpack(*foreign.tensor));
    }
    array = OrRefuse(role, port, ViewAsNumPy(foreign));
  }
  if (!HasType(AsNumPy(array), port.dtype)) Refuse(role, port, DescribeObject(array));
  return array;
}

Tensor Lender::InputTensor(const Port& port, nb::handle object) {
  if (port.dtype == DType::kString) {
    if (std::optional<Tensor> strings = StringsFromPython(object)) return *std::move(strings);
    Refuse("input", port, DescribeObject(object) + " that holds other things than str and bytes");
  }
  const bool is_scalar = !PyArray_Check(object.ptr()) && PyArray_IsScalar(object.ptr(), Generic);
  auto viewed =
      View("input", port, is_scalar ? Checked(PyArray_FromScalar(object.ptr(), nullptr)) : object,
           /*to_write=*/false);
  if (const auto* on_gpu = std::get_if<Tensor>(&viewed)) return *on_gpu;
  nb::object& array = std::get<nb::object>(viewed);
  if (!PyArray_ISCARRAY_RO(AsNumPy(array))) {
    arrays_.push_back(array);
    has_copies_ = true;
    array = Checked(PyArray_FromArray(AsNumPy(array), NewDescrReference(port.dtype),
                                      NPY_ARRAY_CARRAY_RO | NPY_ARRAY_ENSUREARRAY));
  }
  Tensor tensor = Lend(port.dtype, std::move(array));
  if (port.dtype != DType::kBool && !IsNarrow(port.dtype)) return tensor;

  formats::Array adopted = formats::AsArray(tensor);
  const absl::Status status = formats::AdoptBytes(adopted, adopted.bytes, nullptr);
  if (!status.ok()) RaiseRunError(status);
  return formats::AsTensor(adopted);
}

Tensor Lender::WrittenInput(const Port& port, nb::handle object) {
  auto viewed = View(kWrittenRole, port, object, /*to_write=*/true);
  if (const auto* on_gpu = std::get_if<Tensor>(&viewed)) {
    has_gpu_input_ = true;
    return *on_gpu;
  }
  const nb::object& array = std::get<nb::object>(viewed);
  if (!PyArray_ISWRITEABLE(AsNumPy(array))) Refuse(kWrittenRole, port, "a read-only array");
  if (MayOverlapItself(AsNumPy(array)))
    Refuse(kWrittenRole, port, "an array whose elements share memory");
  written_.push_back({&port, array, InputTensor(port, array)});
  return written_.back().lent;
}

void Lender::RefuseOverlapsWithCopies() const {
  if (written_.empty() || !has_copies_) return;
  const nb::object shares_memory = nb::module_::import_("numpy").attr("shares_memory");
  for (const Written& written : written_) {
    auto overlaps = [&](const nb::object& other) {
      return PyArray_Check(other.ptr()) && nb::bool_(shares_memory(written.array, other));
    };
    if (std::ranges::count_if(arrays_, overlaps) > 1)
      Refuse(kWrittenRole, *written.port, "an array that shares memory with another argument");
  }
}

void Lender::WriteBackCopies() const {
  for (const Written& written : written_) {
    if (written.lent.data() == PyArray_DATA(AsNumPy(written.array))) continue;
    if (PyArray_CopyInto(AsNumPy(written.array), AsNumPy(TensorToPython(written.lent))) != 0)
      throw nb::python_error();
  }
}

Tensor Lender::OutputBuffer(const Port& port, nb::handle object) {
  constexpr std::string_view kRole = "the buffer for output";
  auto viewed = View(kRole, port, object, /*to_write=*/true);
  if (const auto* on_gpu = std::get_if<Tensor>(&viewed)) return *on_gpu;
  nb::object& array = std::get<nb::object>(viewed);
  if (!PyArray_ISWRITEABLE(AsNumPy(array))) Refuse(kRole, port, "a read-only array");
  if (!PyArray_ISCARRAY(AsNumPy(array))) {
    Refuse(kRole, port, "an array that is not contiguous, aligned and in native byte order");
  }
  return Lend(port.dtype, std::move(array));
}

Tensor Lender::Lend(DType dtype, nb::object array) {
  PyArrayObject* lent = AsNumPy(arrays_.emplace_back(std::move(array)));
  return {dtype, ShapeOf(lent), PyArray_DATA(lent), nullptr};
}

nb::object OutputToPython(const OwnedValue& value) {
  if (const Tensor* tensor = std::get_if<Tensor>(&value)) return TensorToPython(*tensor);
  const Sequence* sequence = std::get_if<Sequence>(&value);
  if (sequence == nullptr) return nb::none();
  nb::list list;
  for (const Tensor& element : *sequence) list.append(TensorToPython(element));
  return list;
}

void ConvertNarrowElements(const Tensor& tensor) {
  if (!IsNarrow(tensor.dtype())) return;
  for (std::byte& element : tensor.elements<std::byte>()) {
    element = LowBits(tensor.dtype(), element);
  }
}

}  // namespace limber::python
