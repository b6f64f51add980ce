#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace limber::cuda {

// One of NVIDIA's libraries, opened at run time so that a machine without them can run Limber too.
// It stays open for ever.
class SharedLibrary {
 public:
  // The first of `names` that is on the loader's path or in one of NVIDIA's pip packages. If there
  // is none, the error ends with `remedy`.
  SharedLibrary(absl::Span<const char* const> names, std::string_view remedy);

  template <typename Function>
  void Bind(const char* symbol, Function*& function) {
    function = reinterpret_cast<Function*>(Find(symbol));
  }

  // Whether it and every symbol so far were found.
  const absl::Status& status() const { return status_; }

 private:
  void* Find(const char* symbol);

  std::string remedy_;
  void* handle_ = nullptr;
  absl::Status status_;
};

// A remedy that names the pip packages of a library for CUDA 12 and for CUDA 13.
std::string InstallAdvice(std::string_view library, std::string_view for_12,
                          std::string_view for_13);

}  // namespace limber::cuda
