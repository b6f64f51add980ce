// Loads any bytes as a `.vmb` file. It mends the size and the checksums, which would otherwise stop
// every input before the parser and the verifier.

#include <cstring>
#include <string>

#include "tests/reliability/memory_file.h"
#include "vm/inspect.h"
#include "vm/program_file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using limber::vm::FileHeader;
  if (size < sizeof(FileHeader) || size > limber::vm::kChunkBytes) return -1;
  std::string file(data, size);
  const uint64_t body_bytes = size;
  std::memcpy(&file[offsetof(FileHeader, body_bytes)], &body_bytes, sizeof body_bytes);
  const uint64_t checksum =
      limber::vm::ChunkChecksum(0, {reinterpret_cast<const std::byte*>(file.data()), size});
  file.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  const auto program = limber::Program::Load(limber::MemoryFile(file).path());
  if (program.ok()) limber::Inspect(**program);
  return 0;
}
