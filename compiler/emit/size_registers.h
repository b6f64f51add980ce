#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/emit/program_tables.h"
#include "vm/assembler.h"

namespace limber {

// Keeps track of which size register holds which Dim, and gathers the Dims that none holds yet into
// the next shape function.
class SizeRegisters {
 public:
  explicit SizeRegisters(ProgramTables& tables) : tables_(tables) {}

  uint32_t NewRegister() { return count_++; }
  uint32_t count() const { return count_; }

  bool Holds(Dim size) const { return registers_.contains(size); }
  // A register that an instruction is about to fill with `symbol`.
  vm::Out<vm::Size> Bind(Dim symbol);

  // Whom to blame if what is asked for from now on overflows.
  void Blame(Origin origin) { blame_ = origin; }
  // These hold once the pending shape function has been called.
  vm::In<vm::Size> Get(Dim size);
  std::vector<vm::In<vm::Size>> Get(absl::Span<const Dim> sizes);
  // Returns whether the condition was not checked before.
  bool Require(Condition condition, const Message<Dim>& message);

  // Calls the pending shape function, if there is anything in it.
  void CallPending(vm::Assembler& code);

  // Forgets afterwards what `body` computes, which a run may have skipped.
  void InRegion(absl::FunctionRef<void()> body);

 private:
  // Arguments, constants and operations are each numbered from 0 until their counts are known.
  struct Slot {
    enum Kind : uint8_t { kArgument, kConstant, kOperation } kind = kArgument;
    uint32_t number = 0;
  };
  struct Operation {
    ShapeOpcode opcode;
    std::vector<Slot> operands;  // for Require: the condition, then what it quotes
    uint32_t blame;
  };
  struct PendingFunction {
    std::vector<vm::In<vm::Size>> arguments;
    std::vector<int64_t> constants;
    std::vector<Operation> operations;
    std::vector<Slot> results;
    std::vector<vm::Out<vm::Size>> destinations;
    absl::flat_hash_map<Dim, Slot> slots;
  };

  Slot SlotOf(Dim size);
  void Remember(absl::flat_hash_map<Dim, uint32_t>& table, Dim key, uint32_t value);

  ProgramTables& tables_;
  Origin blame_;
  uint32_t count_ = 0;
  absl::flat_hash_map<Dim, uint32_t> registers_;
  absl::flat_hash_map<Dim, uint32_t> checks_;  // conditions, and their messages
  std::vector<std::pair<absl::flat_hash_map<Dim, uint32_t>*, Dim>> history_;
  PendingFunction pending_;
};

}  // namespace limber
