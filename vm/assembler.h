#pragma once

#include <cstdint>
#include <vector>

#include "vm/instructions.h"

namespace limber::vm {

// Encodes instructions, with a method for each: `code.ReadExtent({size}, {tensor}, {axis})`.
class Assembler {
  template <Opcode kOpcode, typename... Operands>
  struct Encoder {
    void operator()(Operands... operands) const {
      words->push_back(static_cast<uint32_t>(kOpcode));
      (Append(*words, operands), ...);
    }
    std::vector<uint32_t>* words;
  };

  template <typename Tag>
  static void Append(std::vector<uint32_t>& words, Operand<Tag> operand) {
    words.push_back(operand.word);
  }
  template <typename Element>
  static void Append(std::vector<uint32_t>& words, List<Element> list) {
    words.push_back(list.size());
    for (Element element : list) Append(words, element);
  }

  std::vector<uint32_t> words_;

 public:
  Assembler() = default;
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

#define LIMBER_INSTRUCTION(number, name, ...) Encoder<Opcode::k##name, __VA_ARGS__> name{&words_};
  LIMBER_INSTRUCTIONS(LIMBER_INSTRUCTION)
#undef LIMBER_INSTRUCTION

  Label here() const { return {static_cast<uint32_t>(words_.size())}; }

  // Makes the jump that ends at `jump_end` lead to the next instruction to be encoded.
  void LandHere(Label jump_end) { words_[jump_end.word - 1] = here().word; }

  // Moves the instructions of `other`, which has no jumps, to the end of these.
  void Splice(Assembler& other) {
    words_.insert(words_.end(), other.words_.begin(), other.words_.end());
    other.words_.clear();
  }

  const std::vector<uint32_t>& words() const { return words_; }
};

}  // namespace limber::vm
