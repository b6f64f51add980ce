#include "python/extension/gpu_tensor.h"

#include <memory>

#include "formats/dlpack.h"
#include "vm/session.h"

namespace limber::python {
namespace {

// A consumer that takes the capsule renames it, and calls the deleter itself.
template <typename Managed, const char* kName>
nb::object Capsule(Managed* managed) {
  return Checked(PyCapsule_New(managed, kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName));
    unused->deleter(unused);
  }));
}

// A later run reuses the memory, and by itself waits only for the legacy stream.
Tensor KeptUntilGpuIsIdle(const Tensor& tensor) {
  const std::shared_ptr<void> owner(tensor.data(),
                                    [kept = tensor.owner()](void*) { WaitForGpu(); });
  return {tensor.dtype(), tensor.shape(), tensor.data(), owner, tensor.device()};
}

nb::tuple DeviceOf(const GpuTensor&) { return nb::make_tuple(int{kDLCUDA}, 0); }

nb::object Export(const GpuTensor& self, nb::handle stream, nb::handle max_version,
                  nb::handle device, nb::handle copy) {
  if (copy.is(nb::bool_(true)) || !(device.is_none() || device.equal(DeviceOf(self)))) {
    throw nb::buffer_error("it can only be shared on its GPU; run with device='cpu' for an array");
  }
  const bool is_ordered = stream.is_none() || stream.equal(nb::int_(kLegacyStream));
  const auto exported =
      formats::ExportDlpack(is_ordered ? self.tensor : KeptUntilGpuIsIdle(self.tensor));
  if (!exported.ok()) throw nb::buffer_error(std::string(exported.status().message()).c_str());
  if (!max_version.is_none() && nb::cast<int>(max_version[0]) >= DLPACK_MAJOR_VERSION) {
    return Capsule<DLManagedTensorVersioned, kVersionedCapsuleName>(*exported);
  }
  auto release = [](DLManagedTensor* outer) {
    auto* inner = static_cast<DLManagedTensorVersioned*>(outer->manager_ctx);
    inner->deleter(inner);
    delete outer;
  };
  return Capsule<DLManagedTensor, kCapsuleName>(
      new DLManagedTensor{(*exported)->dl_tensor, *exported, release});
}

nb::tuple SizesOf(const GpuTensor& self) {
  nb::list shape;
  for (const int64_t size : self.tensor.shape()) shape.append(size);
  return nb::tuple(shape);
}

}  // namespace

void BindGpuTensor(nb::module_& module) {
  nb::class_<GpuTensor>(module, "GpuTensor", "An output on the GPU. torch.from_dlpack shares it.")
      .def("__dlpack__", Export, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(),
           nb::arg("copy") = nb::none())
      .def("__dlpack_device__", DeviceOf)
      .def_prop_ro("shape", SizesOf)
      .def_prop_ro("dtype", [](const GpuTensor& self) {
        return nb::borrow(reinterpret_cast<PyObject*>(DescrOf(self.tensor.dtype())));
      });
}

}  // namespace limber::python
