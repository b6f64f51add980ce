#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/ptx.h"

namespace limber::simulator {
namespace {

using Kind = Instruction::Kind;
using Words = std::vector<std::string_view>;

Words Split(std::string_view text, std::string_view separators) {
  return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
}

uint64_t Number(std::string_view text) {
  const bool is_float = text.starts_with("0f") || text.starts_with("0d");
  return std::strtoull(std::string(text.substr(is_float ? 2 : 0)).c_str(), nullptr,
                       is_float ? 16 : 0);
}

std::optional<DType> TypeNamed(std::string_view word) {
  if (word == "pred") return DType::kBool;
  absl::ConsumeSuffix(&word, "x2");
  std::string name(word);
  if (name[0] == 's') name[0] = 'i';
  if (name[0] == 'b' && name != "bf16") name[0] = 'u';
  const auto* const found = std::ranges::find(kDTypes, name, &DTypeInfo::short_name);
  return found == std::end(kDTypes) ? std::nullopt : std::optional(found->dtype);
}

// As in ".shared .align 16 .b8 tile[512] = {1, 2}".
struct Variable {
  explicit Variable(std::string_view statement) {
    const Words words = Split(statement.substr(statement.find(".align")), " \t\n[]={},");
    element_bytes = ByteSize(*TypeNamed(words[2].substr(1)));
    name = words[3];
    bytes = element_bytes * Number(words[4]);
    values.assign(words.begin() + 5, words.end());
  }

  std::string_view name;
  size_t element_bytes;
  size_t bytes;
  Words values;
};

Kind KindOf(std::string_view name) {
  static const auto* const kinds = new absl::flat_hash_map<std::string_view, Kind>{
      {"mov", Kind::kMove},    {"ld", Kind::kLoad},      {"st", Kind::kStore},
      {"atom", Kind::kSwap},   {"bra", Kind::kBranch},   {"ret", Kind::kReturn},
      {"bar", Kind::kBarrier}, {"shfl", Kind::kShuffle}, {"mma", Kind::kProduct}};
  return kinds->contains(name) ? kinds->at(name) : Kind::kCompute;
}

class KernelParser {
 public:
  explicit KernelParser(const Module& module) {
    for (const char* special : {"%tid.x", "%ctaid.x", "%nctaid.x", "1"}) Named(special);
    for (const auto& [name, address] : module.globals) Define(name, address);
  }

  // From its name to its last statement.
  Kernel Parse(std::string_view text) {
    const size_t body = text.find("\n{");
    const Words header = Split(text.substr(0, body), " \t\n(),");
    kernel_.name = header.front();
    kernel_.block_threads = Number(header.back());
    for (std::string_view word : header) {
      if (absl::StrContains(word, "_param_"))
        Reserve(word, 8, Space::kParameter, kernel_.parameter_bytes);
    }
    for (std::string_view statement : Split(text.substr(body), ";")) ParseStatement(statement);
    return std::move(kernel_);
  }

 private:
  Register Named(std::string_view name) {
    const auto [entry, is_new] = names_.try_emplace(name, kernel_.registers.size());
    const bool is_number = absl::ascii_isdigit(name[0]) || name[0] == '-';
    if (is_new) kernel_.registers.push_back(is_number ? Number(name) : ~uint64_t{0});
    return entry->second;
  }

  void Define(std::string_view name, uint64_t value) {
    const Register place = Named(name);
    kernel_.registers[place] = value;
  }

  void Reserve(std::string_view name, size_t bytes, Space space, size_t& used) {
    Define(name, static_cast<uint64_t>(space) << kOffsetBits | used);
    used += space == Space::kParameter ? bytes : (bytes + 15) / 16 * 16;
  }

  void ParseStatement(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n{}"), text.size()));
    if (text.starts_with('$')) {
      const size_t colon = text.find(':');
      Define(text.substr(0, colon), kernel_.code.size());
      ParseStatement(text.substr(colon + 1));
    } else if (text.starts_with(".shared")) {
      Reserve(Variable(text).name, Variable(text).bytes, Space::kShared, kernel_.shared_bytes);
    } else if (text.starts_with(".local")) {
      Reserve(Variable(text).name, Variable(text).bytes, Space::kLocal, kernel_.local_bytes);
    } else if (!text.empty() && !text.starts_with('.')) {
      kernel_.code.push_back(ParseInstruction(text));
    }
  }

  Instruction ParseInstruction(std::string_view text) {
    Instruction instruction = {.text = std::string(text)};
    auto take = [&](std::string_view ends) {
      const std::string_view taken = text.substr(0, text.find_first_of(ends));
      text.remove_prefix(taken.size());
      text.remove_prefix(std::min(text.find_first_not_of(" \t\n,}]"), text.size()));
      return taken;
    };
    if (absl::ConsumePrefix(&text, "@")) {
      instruction.guard_is_negated = absl::ConsumePrefix(&text, "!");
      instruction.guard = Named(take(" \t"));
    }
    instruction.words = absl::StrSplit(take(" \t"), '.');
    while (!text.empty()) {
      const bool is_address = text.starts_with('[');
      std::vector<Register>& operand = instruction.operands.emplace_back();
      for (std::string_view name : Split(take(text.starts_with('{') ? "}" : ","), " {[],+")) {
        operand.push_back(Named(name));
      }
      if (is_address && operand.size() == 1) operand.push_back(Named("0"));
    }
    bool is_first = true;
    for (const std::string& word : instruction.words) {
      const std::optional<DType> type = TypeNamed(word);
      if (!type) continue;
      if (std::exchange(is_first, false)) instruction.type = *type;
      instruction.source_type = *type;
      instruction.is_pair |= word.ends_with("x2");
    }
    instruction.kind = KindOf(instruction.words[0]);
    if (instruction.kind == Kind::kCompute) instruction.function = FunctionOf(instruction);
    return instruction;
  }

  Kernel kernel_;
  absl::flat_hash_map<std::string_view, Register> names_;
};

void ParseGlobals(std::string_view text, Module& module) {
  for (std::string_view line : Split(text, "\n")) {
    if (!line.starts_with(".global") && !line.starts_with(".const")) continue;
    const Variable variable(line.substr(0, line.find(';')));
    const uint64_t address = module.globals[std::string(variable.name)] = Allocate(variable.bytes);
    std::byte* const data = Bytes(address, variable.bytes);
    std::memset(data, 0, variable.bytes);
    for (size_t i = 0; i < variable.values.size(); ++i) {
      const uint64_t value = Number(variable.values[i]);
      std::memcpy(data + i * variable.element_bytes, &value, variable.element_bytes);
    }
  }
}

}  // namespace

bool Instruction::Has(std::string_view word) const { return std::ranges::count(words, word) != 0; }

Module ParsePtx(std::string_view text) {
  std::string code;
  for (std::string_view line : Split(text, "\n"))
    absl::StrAppend(&code, line.substr(0, line.find("//")), "\n");
  const Words parts = absl::StrSplit(code, ".visible .entry ");
  Module module;
  ParseGlobals(parts[0], module);
  for (std::string_view part : absl::MakeSpan(parts).subspan(1)) {
    Kernel kernel = KernelParser(module).Parse(part);
    module.kernels[kernel.name] = std::move(kernel);
  }
  return module;
}

}  // namespace limber::simulator
