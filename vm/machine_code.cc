#include "vm/machine_code.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/instruction_sets.h"

namespace limber::vm {
namespace {

absl::StatusOr<MachineCode> Install(const ProgramImage& image, const format::CodeImageT& code,
                                    std::string_view name) {
  const absl::Span<const std::byte> bytes = image.segments[code.segment].bytes;
  MachineCode loaded{.instruction_set = name,
                     .pages = MapPages(bytes.size(), PROT_READ | PROT_WRITE)};
  if (!loaded.pages) return absl::ResourceExhaustedError("out of memory for the machine code");
  std::memcpy(loaded.pages.get(), bytes.data(), bytes.size());
  if (mprotect(loaded.pages.get(), bytes.size(), PROT_READ | PROT_EXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make the machine code executable");
  }
  for (const uint64_t entry : code.entries) {
    loaded.kernels.push_back(reinterpret_cast<abi::Kernel>(loaded.pages.get() + entry));
  }
  return loaded;
}

}  // namespace

absl::StatusOr<MachineCode> LoadMachineCode(const ProgramImage& image) {
  const char* setting = std::getenv("LIMBER_INSTRUCTION_SET");
  const std::string_view forced = setting == nullptr ? "" : setting;

  std::vector<std::string_view> known;
  std::vector<std::string_view> allowed;
  std::vector<std::string_view> present;
  // A program without integer routines has no code of its own for an extension.
  const InstructionSet* const chosen = FindInstructionSet(forced);
  const std::string_view base = chosen != nullptr && chosen->is_supported() ? chosen->base : "";
  for (const InstructionSet& target : kInstructionSets) {
    known.push_back(target.name);
    const bool is_allowed =
        target.is_supported() && (forced.empty() || forced == target.name || base == target.name);
    if (is_allowed) allowed.push_back(target.name);
    for (const auto& code : image.contents.images) {
      if (code->instruction_set != target.number || code->entries.empty()) {
        continue;
      }
      if (is_allowed) return Install(image, *code, target.name);
      present.push_back(target.name);
    }
  }

  if (!forced.empty() && allowed.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "LIMBER_INSTRUCTION_SET is '", forced, "', ",
        chosen != nullptr ? "which this processor does not support"
                          : absl::StrCat("but must be ", absl::StrJoin(known, " or "))));
  }
  if (image.contents.kernels.empty()) return MachineCode{};
  auto list = [](const std::vector<std::string_view>& names, std::string_view if_none) {
    return names.empty() ? std::string(if_none) : absl::StrJoin(names, " and ");
  };
  return absl::FailedPreconditionError(
      absl::StrCat("the model has no code for this processor: it was compiled for ",
                   list(present, "another device"), ", and ",
                   forced.empty() ? "the processor supports " : "LIMBER_INSTRUCTION_SET allows ",
                   list(allowed, "none of these")));
}

}  // namespace limber::vm
