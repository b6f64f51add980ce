#include "vm/cuda/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace limber::cuda {
namespace {

namespace fs = std::filesystem;

// The file that holds this code: PREFIX/bin/vmrun, PREFIX/lib/liblimber.so or the Python extension.
fs::path OwnFile() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&OwnFile), &info);
  const std::string_view name = info.dli_fname;
  std::error_code ignored;
  return fs::canonical(name.ends_with(".so") ? name : "/proc/self/exe", ignored);
}

std::vector<std::string> InPipPackages(std::string_view name) {
  std::vector<std::string> roots = {OwnFile().parent_path().parent_path()};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) roots.emplace_back(root);
  }
  std::vector<std::string> paths;
  for (const std::string& root : roots) {
    const std::string literal =
        absl::StrReplaceAll(root, {{"*", "[*]"}, {"?", "[?]"}, {"[", "[[]"}});
    for (const char* packages : {"", "/lib/python3*/site-packages"}) {
      glob_t found{};
      if (glob(absl::StrCat(literal, packages, "/nvidia/*/lib/", name).c_str(), GLOB_NOESCAPE,
               nullptr, &found) == 0) {
        paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
      }
      globfree(&found);
    }
  }
  return paths;
}

}  // namespace

SharedLibrary::SharedLibrary(absl::Span<const char* const> names, std::string_view remedy)
    : remedy_(remedy) {
  for (const char* name : names) {
    handle_ = dlopen(name, RTLD_NOW);
    for (const std::string& path :
         handle_ == nullptr ? InPipPackages(name) : std::vector<std::string>()) {
      if (handle_ == nullptr) handle_ = dlopen(path.c_str(), RTLD_NOW);
    }
    if (handle_ != nullptr) return;
  }
  status_ = absl::FailedPreconditionError(
      absl::StrCat("cannot open ", absl::StrJoin(names, " or "), ": ", remedy));
}

void* SharedLibrary::Find(const char* symbol) {
  void* const address = handle_ == nullptr ? nullptr : dlsym(handle_, symbol);
  if (address == nullptr) {
    status_.Update(absl::FailedPreconditionError(
        absl::StrCat("the library that should have ", symbol, " is too old: ", remedy_)));
  }
  return address;
}

std::string InstallAdvice(std::string_view library, std::string_view for_12,
                          std::string_view for_13) {
  return absl::StrCat("put ", library, " on LD_LIBRARY_PATH, or run `pip install ", for_13,
                      "` for CUDA 13 or `pip install ", for_12,
                      "` for CUDA 12. Beside PyTorch, go by torch.version.cuda: the other package "
                      "would break it");
}

}  // namespace limber::cuda
