#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "vm/cuda/driver.h"
#include "vm/program_image.h"

namespace limber::cuda {

// A program's GPU kernels, ready to launch. Immutable, so sessions share one.
class Module {
 public:
  // Fails, saying what to do, if the driver or a library that the kernels need is missing.
  static absl::StatusOr<std::unique_ptr<const Module>> Load(const vm::ProgramImage& image);
  ~Module();

  const format::KernelT& kernel(size_t number) const { return *code_.kernels[number]; }
  // Of a library's call, what takes over where the library cannot, or null.
  CUfunction function(size_t number) const { return functions_[number]; }
  bool reads_records() const { return code_.reads_records; }
  size_t longest_record() const { return longest_record_; }  // in words

 private:
  explicit Module(const format::GpuCodeT& code) : code_(code) {}

  const format::GpuCodeT& code_;
  CUmodule module_ = nullptr;
  std::vector<CUfunction> functions_;
  size_t longest_record_ = 0;
};

// A constant's copy on the GPU.
absl::StatusOr<vm::SystemMemory> Upload(absl::Span<const std::byte> bytes);

}  // namespace limber::cuda
