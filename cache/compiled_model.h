#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "vm/program_image.h"

namespace limber::cache {

// Called every kPollInterval while a request waits. Its error ends the request.
using Poll = std::function<absl::Status()>;

struct Request {
  std::string compiler;  // the path of vmc
  std::vector<std::string> flags;
  std::string model;                         // its path, unless...
  std::optional<std::string_view> contents;  // ...these are its bytes
  std::string data_folder;                   // by default the model's, or the current one
  Poll poll = [] { return absl::OkStatus(); };
};

// Whether its name says that it is a model for vmc. What it holds does not count, so that machine
// code cannot pass for a model.
bool IsModelFile(const std::string& path);

// From the user's cache, or else from the compiler. The cache is only ever a short cut: whatever is
// wrong with it, the model is compiled.
absl::StatusOr<vm::ProgramImage> CompiledModel(const Request& request,
                                               const LoadOptions& options = {});

}  // namespace limber::cache
