#pragma once

#include "absl/container/inlined_vector.h"
#include "python/extension/numpy.h"
#include "vm/program.h"
#include "vm/tensor.h"

// Python's objects to and from the VM's values. Nothing is ever converted to another dtype.
namespace limber::python {

// Lends arrays to one run, and keeps them alive while it goes on without the GIL.
class Lender {
 public:
  // Copies only what is not dense, aligned and in native byte order.
  OwnedValue Input(const Port& port, nb::handle object);

  // Refuses what the run could not write in place.
  Tensor OutputBuffer(const Port& port, nb::handle object);

  // The run itself only sees the copies, so these two do for their originals what it would: before
  // it, once all is lent, and after it has succeeded.
  void RefuseOverlapsWithCopies() const;
  void WriteBackCopies() const;

  bool has_gpu_input() const { return has_gpu_input_; }

 private:
  // An array that the model writes to, and the tensor that the run gets for it.
  struct Written {
    const Port* port;
    nb::object array;
    Tensor lent;
  };

  // A NumPy array of the port's dtype in any layout, or a dense tensor on the GPU.
  std::variant<nb::object, Tensor> View(std::string_view role, const Port& port, nb::handle object,
                                        bool to_write);
  Tensor InputTensor(const Port& port, nb::handle object);
  Tensor WrittenInput(const Port& port, nb::handle object);
  Tensor Lend(DType dtype, nb::object array);

  absl::InlinedVector<nb::object, 8> arrays_;
  std::vector<Written> written_;
  bool has_copies_ = false;
  bool has_gpu_input_ = false;
};

// An array or a GpuTensor over the output's own memory, a list of them, or None.
nb::object OutputToPython(const OwnedValue& value);

// Gives the 4-bit and 2-bit elements of an output the form that ml_dtypes has, in place.
void ConvertNarrowElements(const Tensor& tensor);

}  // namespace limber::python
