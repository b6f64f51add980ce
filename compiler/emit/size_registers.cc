#include "compiler/emit/size_registers.h"

#include <array>
#include <bit>

#include "absl/log/check.h"

namespace limber {

void SizeRegisters::Remember(absl::flat_hash_map<Dim, uint32_t>& table, Dim key, uint32_t value) {
  table[key] = value;
  history_.emplace_back(&table, key);
}

void SizeRegisters::InRegion(absl::FunctionRef<void()> body) {
  const size_t outer = history_.size();
  body();
  for (; history_.size() > outer; history_.pop_back())
    history_.back().first->erase(history_.back().second);
}

vm::Out<vm::Size> SizeRegisters::Bind(Dim symbol) {
  Remember(registers_, symbol, count_);
  return {NewRegister()};
}

SizeRegisters::Slot SizeRegisters::SlotOf(Dim size) {
  if (auto found = pending_.slots.find(size); found != pending_.slots.end()) return found->second;
  auto append = [](Slot::Kind kind, auto& items, auto item) {
    items.push_back(std::move(item));
    return Slot{kind, static_cast<uint32_t>(items.size() - 1)};
  };
  Slot slot;
  if (size.constant()) {
    slot = append(Slot::kConstant, pending_.constants, size.constant_term());
  } else if (Holds(size)) {
    slot = append(Slot::kArgument, pending_.arguments, vm::In<vm::Size>{registers_.at(size)});
  } else {
    CHECK(size.kind() != Dim::Kind::kSymbol && size.indices().empty())
        << "nothing binds " << ToString(size);
    const DimStep step = Decompose(size);
    Operation operation{step.opcode, {}, tables_.AddOrigin(blame_)};
    for (Dim operand : step.operands) operation.operands.push_back(SlotOf(operand));
    slot = append(Slot::kOperation, pending_.operations, std::move(operation));
  }
  return pending_.slots[size] = slot;
}

vm::In<vm::Size> SizeRegisters::Get(Dim size) {
  if (!Holds(size)) {
    pending_.results.push_back(SlotOf(size));
    pending_.destinations.push_back(Bind(size));
  }
  return {registers_.at(size)};
}

std::vector<vm::In<vm::Size>> SizeRegisters::Get(absl::Span<const Dim> sizes) {
  std::vector<vm::In<vm::Size>> registers;
  for (Dim size : sizes) registers.push_back(Get(size));
  return registers;
}

bool SizeRegisters::Require(Condition condition, const Message<Dim>& message) {
  if (checks_.contains(condition.value())) return false;
  Operation check{ShapeOpcode::kRequire,
                  {SlotOf(condition.value())},
                  tables_.AddMessage(blame_, message.pieces)};
  for (Dim value : message.values) check.operands.push_back(SlotOf(value));
  Remember(checks_, condition.value(), check.blame);
  pending_.operations.push_back(std::move(check));
  return true;
}

void SizeRegisters::CallPending(vm::Assembler& code) {
  const PendingFunction pending = std::exchange(pending_, {});
  if (pending.operations.empty() && pending.results.empty()) return;
  auto place = [&](Slot slot) -> uint32_t {
    return slot.number + (slot.kind > Slot::kArgument ? pending.arguments.size() : 0) +
           (slot.kind > Slot::kConstant ? pending.constants.size() : 0);
  };
  code.CallShape({static_cast<uint32_t>(tables_.contents().shape_functions.size())},
                 pending.arguments, pending.destinations);

  format::ShapeFunctionT& function = AddRow(tables_.contents().shape_functions);
  function.argument_count = pending.arguments.size();
  function.constants = pending.constants;
  for (Slot result : pending.results) function.results.push_back(place(result));
  for (const auto& [opcode, operands, blame] : pending.operations) {
    ShapeOperation operation{.opcode = opcode, .a = place(operands[0]), .blame = blame};
    if (opcode == ShapeOpcode::kRequire) {
      operation.b = function.quoted.size();
      for (Slot quoted : absl::MakeSpan(operands).subspan(1))
        function.quoted.push_back(place(quoted));
      operation.c = function.quoted.size();
    } else {
      operation.b = place(operands[1]);
      operation.c = operands.size() > 2 ? place(operands[2]) : 0;
    }
    const auto words =
        std::bit_cast<std::array<uint32_t, sizeof(operation) / sizeof(uint32_t)>>(operation);
    function.operations.insert(function.operations.end(), words.begin(), words.end());
  }
}

}  // namespace limber
