#include "vm/inspect.h"

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/decoder.h"
#include "vm/executable.h"
#include "vm/program_file.h"

namespace limber {
namespace vm {
namespace {

using Lines = std::vector<std::string>;

constexpr int64_t kKeysShown = 100;
constexpr size_t kCharactersShown = 200;

// Names come from the model, so their control characters are shown rather than obeyed.
void AppendSection(std::string& text, std::string_view title, const Lines& lines) {
  if (lines.empty()) return;
  absl::StrAppend(&text, title, ":\n");
  for (const std::string& line : lines) {
    text += "  ";
    for (const char character : line) {
      if (absl::ascii_iscntrl(character)) {
        absl::StrAppendFormat(&text, "\\x%02x", character);
      } else {
        text += character;
      }
    }
    text += '\n';
  }
}

std::string DescribeKeys(const Tensor& keys) {
  Lines shown;
  for (int64_t i = 0; i < std::min(keys.element_count(), kKeysShown); ++i) {
    shown.push_back(keys.dtype() == DType::kString ? absl::StrCat("'", keys.string_at(i), "'")
                                                   : absl::StrCat(keys.elements<int64_t>()[i]));
  }
  if (keys.element_count() > kKeysShown) shown.emplace_back("...");
  return absl::StrCat(", whose rows are maps with the keys ", absl::StrJoin(shown, ", "));
}

Lines DescribePorts(absl::Span<const Port> ports) {
  Lines lines;
  for (const Port& port : ports) {
    lines.push_back(absl::StrCat(port.name, ": ", DescribeType(port),
                                 port.is_written ? ", which the model writes to" : "",
                                 port.keys ? DescribeKeys(*port.keys) : ""));
  }
  return lines;
}

Lines DescribeMetadata(const Metadata& metadata) {
  Lines lines;
  for (const auto& [key, value] : metadata.properties) {
    lines.push_back(absl::StrCat(key, ": ", value.substr(0, kCharactersShown),
                                 value.size() > kCharactersShown ? "..." : ""));
  }
  return lines;
}

Lines Disassemble(const format::ProgramT& program, const ShapeFunction& function) {
  const size_t first_operation = function.argument_count + function.constants.size();
  auto slot = [&](size_t index) {
    if (index < function.argument_count || index >= first_operation)
      return absl::StrCat("%", index);
    return absl::StrCat(function.constants[index - function.argument_count]);
  };
  auto slots = [&](absl::Span<const uint32_t> indices) {
    return absl::StrJoin(indices, ", ",
                         [&](std::string* text, uint32_t index) { *text += slot(index); });
  };

  Lines lines;
  for (const ShapeOperation& operation : function.operations) {
    const uint32_t operands[] = {operation.a, operation.b, operation.c};
    if (operation.opcode != ShapeOpcode::kRequire) {
      const size_t arity = operation.opcode == ShapeOpcode::kSelect ? 3 : 2;
      lines.push_back(absl::StrCat(slot(first_operation + lines.size()), " = ",
                                   Name(operation.opcode), " ", slots({operands, arity})));
      continue;
    }
    const format::MessageT& message = *program.messages[operation.blame];
    std::string line = absl::StrCat("Require ", slot(operation.a), "  ; ",
                                    program.origins[message.origin], ": ", message.pieces[0]);
    for (size_t piece = 1; piece < message.pieces.size(); ++piece) {
      absl::StrAppend(&line, slot(function.quoted[operation.b + piece - 1]), message.pieces[piece]);
    }
    lines.push_back(std::move(line));
  }
  lines.push_back(absl::StrCat("Return [", slots(function.results), "]"));
  return lines;
}

// Spells operands, and collects the origins that they mention.
struct OperandSpeller {
  std::string operator()(Operand<Value> value) { return absl::StrCat("v", value.word); }
  std::string operator()(Operand<Size> size) { return absl::StrCat("s", size.word); }
  std::string operator()(Label label) { return absl::StrCat("@", label.word); }
  std::string operator()(Number number) { return absl::StrCat(static_cast<int32_t>(number.word)); }
  std::string operator()(ElementType type) {
    return std::string(Name(static_cast<DType>(type.word)));
  }
  std::string operator()(DeviceId id) { return std::string(Name(static_cast<Device>(id.word))); }
  std::string operator()(InputId id) {
    return absl::StrCat("'", program.inputs[id.word].name, "'");
  }
  std::string operator()(OutputId id) {
    return absl::StrCat("'", program.outputs[id.word].name, "'");
  }
  std::string operator()(StateId id) {
    return absl::StrCat("'", program.states[id.word].name, "'");
  }
  std::string operator()(ShapeFunctionId id) { return absl::StrCat("shape", id.word); }
  std::string operator()(ConstantId id) {
    return absl::StrCat("constant", id.word, " ", Describe(program.constants[id.word]));
  }
  std::string operator()(CallSiteId id) {
    origins = program.call_sites[id.word].origins;
    return std::string(program.call_sites[id.word].name);
  }
  std::string operator()(StringOperationId id) {
    const strings::Operation& operation = program.matchers[id.word].operation();
    std::string text(Name(operation.kind));
    for (const std::string& pattern : operation.patterns)
      absl::StrAppend(&text, " '", pattern, "'");
    return text;
  }
  std::string operator()(OriginId id) {
    origins.emplace_back(program.image.contents.origins[id.word]);
    return "";
  }
  template <typename Element>
  std::string operator()(List<Element> list) {
    auto append = [&](std::string* text, Element element) { *text += (*this)(element); };
    return absl::StrCat("[", absl::StrJoin(list, ", ", append), "]");
  }

  const Executable& program;
  std::vector<std::string_view> origins;
};

Lines Disassemble(const Executable& program) {
  const absl::Span<const uint32_t> code = program.image.contents.main->code;
  Lines lines;
  for (const uint32_t* next = code.begin(); next != code.end();) {
    const ptrdiff_t offset = next - code.begin();
    OperandSpeller spell{program};
    std::string_view name;
    Lines operands = Decode(next, [&](auto op, auto... decoded) {
      name = op.kName;
      return Lines{spell(decoded)...};
    });
    std::erase(operands, "");
    lines.push_back(absl::StrFormat("%5d  %s %s%s%s", offset, name, absl::StrJoin(operands, ", "),
                                    spell.origins.empty() ? "" : "  ; ",
                                    absl::StrJoin(spell.origins, ", ")));
  }
  return lines;
}

Lines DescribeCpuCalls(const Executable& program) {
  Lines lines;
  for (const Executable::CallSite& site : program.call_sites) {
    if (site.device == Device::kCpu)
      lines.push_back(absl::StrCat(site.name, ": ", absl::StrJoin(site.origins, ", ")));
  }
  return lines;
}

std::string Inspect(const Executable& program) {
  const format::ProgramT& contents = program.image.contents;
  int64_t constant_bytes = 0;
  for (const Slot& constant : program.constants) constant_bytes += constant.bytes;

  std::string text;
  AppendSection(text, "inputs", DescribePorts(program.inputs));
  AppendSection(text, "outputs", DescribePorts(program.outputs));
  AppendSection(text, "state", DescribePorts(program.states));
  AppendSection(text, "metadata", DescribeMetadata(program.metadata));
  AppendSection(text, "size constraints", contents.constraints);
  AppendSection(text, "memory in bytes", contents.memory_formulas);
  AppendSection(
      text, "contents",
      {absl::StrCat("constants: ", program.constants.size(), " (", constant_bytes, " bytes)"),
       absl::StrCat("kernels: ", contents.kernels.size(), " (",
                    program.machine_code.instruction_set, ")")});
  if (contents.gpu != nullptr)
    AppendSection(text, "kernels that run on the CPU", DescribeCpuCalls(program));
  for (size_t index = 0; index < program.shape_functions.size(); ++index) {
    const ShapeFunction& function = program.shape_functions[index];
    Lines arguments;
    while (arguments.size() < function.argument_count) {
      arguments.push_back(absl::StrCat("%", arguments.size()));
    }
    AppendSection(
        text, absl::StrCat("shape function shape", index, "(", absl::StrJoin(arguments, ", "), ")"),
        Disassemble(contents, function));
  }
  AppendSection(text, "bytecode", Disassemble(program));
  return text;
}

}  // namespace
}  // namespace vm

std::string Inspect(const Program& program) { return vm::Inspect(program.executable()); }

absl::StatusOr<std::string> InspectFile(const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(vm::ProgramImage image, vm::ReadProgramFile(path));
  const auto executable = vm::LoadOnCpu(std::move(image));
  LIMBER_RETURN_IF_ERROR(vm::About(absl::StrCat("'", path, "'"), executable.status()));
  return vm::Inspect(**executable);
}

}  // namespace limber
