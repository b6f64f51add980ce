#include "compiler/backends/cpu/image_linker.h"

#include <elf.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "kernels/abi.h"

namespace limber {
namespace {

template <typename Record>
std::vector<Record> ReadRecords(std::string_view object, uint64_t offset, uint64_t bytes) {
  std::vector<Record> records(bytes / sizeof(Record));
  std::memcpy(records.data(), object.data() + offset, bytes);
  return records;
}

absl::Status LinkError(std::string_view problem) {
  return absl::InternalError(absl::StrCat("internal error: generated code ", problem));
}

}  // namespace

uint64_t ImageLinker::Append(const void* bytes, size_t size) {
  const uint64_t offset = (image_.size() + abi::kAlignment - 1) / abi::kAlignment * abi::kAlignment;
  image_.resize(offset + size);
  if (size != 0) std::memcpy(&image_[offset], bytes, size);
  return offset;
}

void ImageLinker::AddFlat(std::string_view symbol, absl::Span<const std::byte> code) {
  symbols_[symbol] = Append(code.data(), code.size());
}

absl::Status ImageLinker::AddObject(std::string_view object) {
  const auto header = ReadRecords<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr))[0];
  const auto sections =
      ReadRecords<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

  std::vector<uint64_t> section_offsets;
  for (const Elf64_Shdr& section : sections) {
    const bool loaded = (section.sh_flags & SHF_ALLOC) != 0;
    if (loaded && (section.sh_flags & SHF_WRITE) != 0) return LinkError("has writable data");
    section_offsets.push_back(loaded ? Append(object.data() + section.sh_offset, section.sh_size)
                                     : 0);
  }

  std::vector<uint64_t> symbol_offsets;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    for (const auto& symbol : ReadRecords<Elf64_Sym>(object, section.sh_offset, section.sh_size)) {
      const std::string_view name =
          object.data() + sections[section.sh_link].sh_offset + symbol.st_name;
      if (symbol.st_shndx == SHN_UNDEF && !name.empty()) {
        if (!symbols_.contains(name)) return LinkError(absl::StrCat("imports ", name));
        symbol_offsets.push_back(OffsetOf(name));
      } else {
        symbol_offsets.push_back(symbol.st_shndx < sections.size()
                                     ? section_offsets[symbol.st_shndx] + symbol.st_value
                                     : 0);
        if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) symbols_[name] = symbol_offsets.back();
      }
    }
  }

  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA) continue;
    for (const auto& relocation :
         ReadRecords<Elf64_Rela>(object, section.sh_offset, section.sh_size)) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_PC32 && type != R_X86_64_PLT32)
        return LinkError(absl::StrCat("has a relocation of type ", type));
      const uint64_t place = section_offsets[section.sh_info] + relocation.r_offset;
      const auto distance = static_cast<int32_t>(symbol_offsets[ELF64_R_SYM(relocation.r_info)] +
                                                 relocation.r_addend - place);
      std::memcpy(&image_[place], &distance, sizeof(distance));
    }
  }
  return absl::OkStatus();
}

}  // namespace limber
