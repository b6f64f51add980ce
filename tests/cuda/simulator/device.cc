#include "tests/cuda/simulator/device.h"

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>

#include "absl/container/fixed_array.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/float_format.h"

namespace limber::simulator {
namespace {

constexpr uint64_t kAlignment = 256;
constexpr size_t kMostPoisonedBytes = 1 << 20;

struct Memory {
  std::mutex mutex;
  std::map<uint64_t, absl::FixedArray<std::byte, 0>> allocations;
  uint64_t next = uint64_t{1} << 62;  // No address is used twice.
  size_t held = 0;
};

Memory& TheMemory() {
  static Memory* const memory = new Memory;
  return *memory;
}

std::byte* Element(const Floats& floats, int64_t index) {
  const size_t bytes = ByteSize(floats.dtype);
  return Bytes(reinterpret_cast<uint64_t>(floats.address) + index * bytes, bytes);
}

}  // namespace

void Fail(std::string_view problem) {
  std::cerr << "simulated GPU: " << problem << "\n";
  std::abort();
}

size_t Capacity() {
  const char* const text = std::getenv("SIMULATED_GPU_BYTES");
  size_t bytes = 0;
  return text != nullptr && absl::SimpleAtoi(text, &bytes) ? bytes : size_t{8} << 30;
}

bool Pretends(std::string_view word) {
  const char* const words = std::getenv("SIMULATED_GPU");
  return words != nullptr && absl::StrContains(words, word);
}

uint64_t Allocate(size_t bytes) {
  Memory& memory = TheMemory();
  const std::lock_guard lock(memory.mutex);
  if (bytes > Capacity() || memory.held + bytes > Capacity()) return 0;
  const uint64_t address = memory.next;
  std::byte* const data = memory.allocations.try_emplace(address, bytes).first->second.data();
  std::memset(data, 0xff, std::min(bytes, kMostPoisonedBytes));
  memory.next += (bytes / kAlignment + 2) * kAlignment;
  memory.held += bytes;
  return address;
}

void Free(uint64_t address) {
  Memory& memory = TheMemory();
  const std::lock_guard lock(memory.mutex);
  const auto allocation = memory.allocations.extract(address);
  if (!allocation) Fail("freed what is not allocated");
  memory.held -= allocation.mapped().size();
}

Region RegionOf(uint64_t address, size_t bytes) {
  Memory& memory = TheMemory();
  const std::lock_guard lock(memory.mutex);
  if (auto after = memory.allocations.upper_bound(address); after != memory.allocations.begin()) {
    auto& [first, contents] = *--after;
    const Region region = {first, contents.size(), contents.data()};
    if (region.Holds(address, bytes)) return region;
  }
  Fail(absl::StrCat(bytes, " bytes at 0x", absl::Hex(address), " are not allocated"));
}

std::byte* Bytes(uint64_t address, size_t bytes) {
  const Region region = RegionOf(address, bytes);
  return region.data + (address - region.address);
}

float Floats::Get(int64_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, Element(*this, index), ByteSize(dtype));
  return static_cast<float>(DecodeFloat(dtype, bits));
}

void Floats::Set(int64_t index, float value) const {
  const uint64_t bits = EncodeFloat(dtype, value);
  std::memcpy(Element(*this, index), &bits, ByteSize(dtype));
}

}  // namespace limber::simulator
