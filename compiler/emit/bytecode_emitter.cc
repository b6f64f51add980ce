// A block is emitted in stretches, each of which ends where a size comes from data or control flow
// begins. A stretch calls one shape function and allocates one storage, and then only carves
// tensors and invokes kernels.

#include "compiler/emit/bytecode_emitter.h"

#include <algorithm>
#include <map>

#include "absl/log/check.h"
#include "compiler/emit/lifetimes.h"
#include "compiler/emit/memory_plan.h"
#include "compiler/emit/size_registers.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using namespace primitive;  // NOLINT(google-build-using-namespace)
using InValue = vm::In<vm::Value>;
using OutValue = vm::Out<vm::Value>;

vm::ElementType ElementTypeOf(Value value) { return {static_cast<uint32_t>(value.dtype())}; }
vm::DeviceId IdOf(Device device) { return {static_cast<uint32_t>(device)}; }
vm::Number NumberOf(int number) { return {static_cast<uint32_t>(number)}; }

bool AllocatesResults(const Node& node) { return node.As<Generate>() || node.As<Call>(); }

bool OnlyLooksUpRows(const Node& node, Value table) {
  const auto* generate = node.As<Generate>();
  return generate != nullptr && table.rank() > 0 &&
         std::ranges::none_of(Loads(generate->element), [&](Expr load) {
           return load.tensor() == table && load.operand(0).size();
         });
}

// What is the same in all blocks.
struct Function {
  uint32_t RegisterOf(Value value) {
    return registers.try_emplace(value, registers.size()).first->second;
  }

  CodeGenerator& kernels;
  ProgramTables& tables;
  SizeRegisters sizes{tables};
  absl::flat_hash_map<Value, uint32_t> registers;
  absl::flat_hash_map<Value, uint32_t> outputs;  // the tensors that hold them, and their positions
  vm::Assembler code;
  // The current stretch, which has to come after the call of its shape function.
  vm::Assembler stretch;

  void EndStretch() {
    sizes.CallPending(code);
    code.Splice(stretch);
  }
};

class BlockEmitter {
 public:
  // The block frees, or passes on, the values that it defines and those in `owned`.
  BlockEmitter(Function& function, const Block& block, const Values& owned, bool is_main = false)
      : function_(function),
        sizes_(function.sizes),
        code_(function.stretch),
        block_(block),
        lifetimes_(block),
        owned_(owned.begin(), owned.end()),
        is_main_(is_main) {
    for (const Node& node : block.nodes) nodes_.push_back(&node);
    for (Value parameter : block.parameters) BindSymbols(parameter);
    for (Value value : owned) {
      if (!lifetimes_.IsUsed(value)) Free(value);
    }
    function_.EndStretch();
  }

  void EmitNodes() {
    for (size_t begin = 0; begin < nodes_.size();) {
      size_t end = begin + 1;
      while (end < nodes_.size() && !EndsStretch(*nodes_[end - 1])) ++end;
      EmitStretch(begin, end);
      begin = end;
    }
  }

  // Goes first, so that the first stretch's checks come before it and its allocations after.
  void PredictShapes(absl::Span<const Value> outputs) {
    auto is_known = [&](Dim symbol) { return sizes_.Holds(symbol); };
    Shape predicted;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!function_.tables.contents().outputs[i]->has_rank) continue;
      for (Dim size : outputs[i].type().shape) {
        predicted.push_back(std::ranges::all_of(Symbols(size), is_known) ? size : kVaries);
      }
    }
    code_.PredictShapes(sizes_.Get(predicted));
  }

  void MoveResultsTo(const Values& destinations) {
    position_ = nodes_.size();
    TransferAll(destinations, block_.results, {});
  }

  void Return() {
    code_.Return(UseAll(block_.results));
    function_.EndStretch();
  }

 private:
  struct Storage {
    MemoryPlan plan;
    Value value;
    size_t carves_left;
  };

  bool IsUnbound(Dim size) const {
    return size.kind() == Dim::Kind::kSymbol && !sizes_.Holds(size);
  }

  static bool EndsStretch(const Node& node) {
    if (node.As<Alias>()) return !node.operands[0].type().is_tensor();
    return node.As<Read>() || node.As<SequenceAt>() || node.As<Concatenate>() ||
           node.As<StringCall>() || !node.regions.empty();
  }

  void EmitStretch(size_t begin, size_t end) {
    std::map<Device, std::vector<Tenancy>> tenancies;
    for (size_t i = begin; i < end; ++i) {
      const Node& node = *nodes_[i];
      sizes_.Blame(node.origins[0]);
      if (const auto* require = node.As<Require>()) Check(*require, node.origins[0]);
      for (Value result : AllocatesResults(node) ? node.results : Values()) {
        sizes_.Get(result.shape());
        if (!lifetimes_.Escapes(result))
          tenancies[node.device].push_back({result, i, lifetimes_.LastReader(result)});
      }
    }
    storages_.clear();
    for (const auto& [device, tenants] : tenancies) {
      Storage& storage = storages_[device] = {PlanMemory(tenants), {}, tenants.size()};
      storage.value = Value(Type{DType::kUInt8, {storage.plan.bytes}});
      code_.AllocateStorage(Define(storage.value), sizes_.Get(storage.plan.bytes), IdOf(device));
      function_.tables.contents().memory_formulas.push_back(
          storage.plan.formula + (device == Device::kCuda ? ", on the GPU" : ""));
    }

    for (position_ = begin; position_ < end; ++position_) {
      const Node& node = *nodes_[position_];
      sizes_.Blame(node.origins[0]);
      std::visit([&](const auto& primitive) { Emit(primitive, node); }, node.primitive);
      for (Value result : node.results) BindSymbols(result);
      for (const Values* values : {&lifetimes_.UsesOf(position_), &node.results}) {
        for (Value value : *values) {
          if (DiesHere(value)) Free(value);
        }
      }
    }
    function_.EndStretch();
  }

  void Check(const Require& require, Origin origin) {
    if (sizes_.Require(require.condition, require.message) && is_main_) {
      function_.tables.contents().constraints.push_back(
          absl::StrCat(require.condition.value(), ", for ", origin.text()));
    }
  }

  // Registers.

  bool DiesHere(Value value) const {
    return owned_.contains(value) && !lifetimes_.IsUsedAfter(value, position_);
  }

  OutValue Define(Value value) {
    owned_.insert(value);
    return {function_.RegisterOf(value)};
  }

  InValue Use(Value value) {
    const uint32_t number = function_.RegisterOf(value);
    if (value.is_constant() && loaded_.insert(value).second)
      code_.LoadConstant({number}, {function_.tables.AddConstant(value)});
    return {number};
  }

  std::vector<InValue> UseAll(const Values& values) {
    std::vector<InValue> registers;
    for (Value value : values) registers.push_back(Use(value));
    return registers;
  }

  void Free(Value value) {
    owned_.erase(value);
    code_.Free({function_.RegisterOf(value)});
  }

  // A value that is moved has one holder still, which is what lets it be updated in place.
  void TransferAll(const Values& destinations, const Values& sources, const Values& still_read) {
    absl::flat_hash_map<Value, int> readers;
    for (const Values* values : {&sources, &still_read}) {
      for (Value value : *values) ++readers[value];
    }
    for (size_t i = 0; i < sources.size(); ++i) {
      const InValue source = Use(sources[i]);
      if (--readers[sources[i]] == 0 && DiesHere(sources[i])) {
        owned_.erase(sources[i]);
        code_.Move(Define(destinations[i]), {source.word});
      } else {
        code_.Share(Define(destinations[i]), source);
      }
    }
  }

  // The node's results start as its operands.
  void TakeOverOperands(const Node& node) {
    Values still_read = Uses(Node{node.primitive});
    for (const Block& region : node.regions) {
      for (const Node& inner : region.nodes)
        std::ranges::copy(Uses(inner), std::back_inserter(still_read));
      std::ranges::copy(region.results, std::back_inserter(still_read));
    }
    TransferAll(node.results,
                Values(node.operands.begin(), node.operands.begin() + std::ssize(node.results)),
                still_read);
  }

  void BindSymbols(Value value) {
    for (int axis = 0; value.type().is_tensor() && axis < value.rank(); ++axis) {
      if (IsUnbound(value.dim(axis)))
        code_.ReadExtent(sizes_.Bind(value.dim(axis)), Use(value), NumberOf(axis));
    }
  }

  vm::OriginId OriginOf(const Node& node) { return {function_.tables.AddOrigin(node.origins[0])}; }

  // Kernels.

  void Allocate(Value tensor, const Node& node) {
    const std::vector<vm::In<vm::Size>> shape = sizes_.Get(tensor.shape());
    Storage& storage = storages_[node.device];
    if (auto offset = storage.plan.offsets.find(tensor); offset != storage.plan.offsets.end()) {
      code_.CarveTensor(Define(tensor), Use(storage.value), sizes_.Get(offset->second),
                        ElementTypeOf(tensor), shape, OriginOf(node));
      if (--storage.carves_left == 0) Free(storage.value);
    } else if (auto output = function_.outputs.find(tensor); output != function_.outputs.end()) {
      code_.AllocateOutput(Define(tensor), {output->second}, ElementTypeOf(tensor), shape,
                           OriginOf(node), IdOf(node.device));
    } else {
      code_.AllocateTensor(Define(tensor), ElementTypeOf(tensor), shape, OriginOf(node),
                           IdOf(node.device));
    }
  }

  void Invoke(const Node& node) {
    const KernelUse use = function_.kernels.Add(node);
    ProgramTables& tables = function_.tables;
    const vm::CallSiteId site_id = {static_cast<uint32_t>(tables.contents().call_sites.size())};
    format::CallSiteT& site = AddRow(tables.contents().call_sites);
    site.kernel = use.kernel;
    site.on_gpu = node.device == Device::kCuda;
    for (Origin origin : node.origins) site.origins.push_back(tables.AddOrigin(origin));
    for (const FaultText* fault : use.arguments.faults.items())
      site.faults.push_back(tables.AddMessage(fault->origin, fault->pieces));

    // A kernel without a reduction reads no more of a tensor than it writes, give or take the type.
    const auto* generate = node.As<Generate>();
    const bool streams = generate != nullptr && !generate->element.Contains(Op::kReduce);
    Dim bytes = 0;
    for (Value buffer : use.arguments.buffers.items()) {
      if (buffer.is_constant()) tables.NoteUse(buffer, OnlyLooksUpRows(node, buffer));
      bytes = AddSaturating(
          bytes, streams ? Min(BytesOf(buffer), BytesOf(node.result())) : BytesOf(buffer));
    }
    code_.InvokeKernel(site_id, UseAll(use.arguments.buffers.items()),
                       sizes_.Get(use.arguments.sizes.items()), sizes_.Get(use.operations),
                       sizes_.Get(bytes));
  }

  // The primitives.

  void Emit(const Require&, const Node&) {}  // The shape function has it.
  void Emit(const Sort&, const Node&) { CHECK(false) << "a sort was not lowered"; }
  void Emit(const Composite&, const Node&) { CHECK(false) << "a composite was not expanded"; }

  template <typename Kind>
    requires std::same_as<Kind, Generate> || std::same_as<Kind, Call>
  void Emit(const Kind&, const Node& node) {
    for (Value result : node.results) Allocate(result, node);
    Invoke(node);
  }

  void Emit(const Update&, const Node& node) {
    TakeOverOperands(node);
    const Node* source = node.operands[0].producer();
    if (source == nullptr || !source->As<primitive::Extend>()) {
      code_.MakeUnique({Use(node.result()).word}, OriginOf(node));
    }
    Invoke(node);
  }

  void Emit(const primitive::Extend&, const Node& node) {
    code_.Extend(Define(node.result()), Use(node.operands[0]), sizes_.Get(node.result().dim(0)),
                 OriginOf(node));
  }

  void Emit(const Transfer&, const Node& node) {
    const Value source = node.operands[0];
    if (source.is_constant())
      return code_.LoadConstant(Define(node.result()),
                                {function_.tables.AddConstant(source, node.device)});
    code_.Transfer(Define(node.result()), Use(source), IdOf(node.device), OriginOf(node));
  }

  void Emit(const Alias&, const Node& node) {
    const Value result = node.result();
    if (!node.operands[0].type().is_tensor() || !result.type().is_tensor())
      return TakeOverOperands(node);
    code_.Reshape(Define(result), Use(node.operands[0]), sizes_.Get(result.shape()));
  }

  void Emit(const Read& read, const Node& node) {
    const vm::Out<vm::Size> size = sizes_.Bind(read.symbol);
    switch (read.source) {
      case Read::Source::kScalar: return code_.ReadScalar(size, Use(node.operands[0]));
      case Read::Source::kLength: return code_.SequenceLength(size, Use(node.operands[0]));
      case Read::Source::kPresence: return code_.IsPresent(size, Use(node.operands[0]));
      case Read::Source::kRepeatableSeed: return code_.DrawSeed(size, {1});
      case Read::Source::kRandomSeed: return code_.DrawSeed(size, {0});
    }
  }

  void Emit(const Nothing&, const Node& node) { code_.LoadNothing(Define(node.result())); }

  void Emit(const NewSequence&, const Node& node) {
    code_.NewSequence(Define(node.result()), ElementTypeOf(node.result()));
  }

  void Emit(const SequenceInsert& insert, const Node& node) {
    TakeOverOperands(node);
    code_.SequenceInsert({Use(node.result()).word}, Use(node.operands[1]),
                         sizes_.Get(insert.position), OriginOf(node));
  }

  void Emit(const SequenceErase& erase, const Node& node) {
    TakeOverOperands(node);
    code_.SequenceErase({Use(node.result()).word}, sizes_.Get(erase.position));
  }

  void Emit(const SequenceAt& at, const Node& node) {
    code_.SequenceAt(Define(node.result()), Use(node.operands[0]), sizes_.Get(at.position));
  }

  void Emit(const Concatenate& join, const Node& node) {
    code_.Concatenate(Define(node.result()), Use(node.operands[0]), NumberOf(join.axis),
                      NumberOf(join.new_axis ? 1 : 0), OriginOf(node));
  }

  void Emit(const StringCall& call, const Node& node) {
    std::vector<OutValue> results;
    for (Value result : node.results) results.push_back(Define(result));
    code_.CallStrings(results, {function_.tables.AddStringOperation(call.operation)},
                      UseAll(node.operands), ElementTypeOf(node.result()), OriginOf(node));
  }

  // Jumps go straight into the function's code, between stretches.
  vm::Label JumpIfZero(vm::In<vm::Size> size) {
    function_.EndStretch();
    function_.code.JumpIfZero(size, {});
    return function_.code.here();
  }
  vm::Label Jump(vm::Label target = {}) {
    function_.EndStretch();
    function_.code.Jump(target);
    return function_.code.here();
  }
  void Land(vm::Label jump) {
    function_.EndStretch();
    function_.code.LandHere(jump);
  }

  void Emit(const primitive::If& branch, const Node& node) {
    // What dies here is handed to the branches, so that they can update it in place.
    Values handed = lifetimes_.UsesOf(position_);
    std::erase_if(handed, [&](Value value) { return !DiesHere(value); });
    auto emit = [&](const Block& region) {
      sizes_.InRegion([&] {
        BlockEmitter inner(function_, region, handed);
        inner.EmitNodes();
        inner.MoveResultsTo(node.results);
      });
    };
    const vm::Label to_else = JumpIfZero(sizes_.Get(branch.condition.value()));
    emit(node.regions[0]);
    const vm::Label to_end = Jump();
    Land(to_else);
    emit(node.regions[1]);
    Land(to_end);
    for (Value value : handed) owned_.erase(value);
    owned_.insert(node.results.begin(), node.results.end());
  }

  // Between trips, the carried values are in the registers of the node's results.
  void Emit(const Loop& loop, const Node& node) {
    const Block& body = node.regions[0];
    TakeOverOperands(node);
    const uint32_t more = sizes_.NewRegister();
    code_.CopySize({more}, sizes_.Get((loop.trips > 0).value()));
    sizes_.Get(loop.trips);
    const vm::Out<vm::Size> trip = sizes_.Bind(loop.trip);
    code_.CopySize(trip, sizes_.Get(0));
    function_.EndStretch();

    const vm::Label head = function_.code.here();
    const vm::Label to_exit = JumpIfZero({more});
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      code_.Move({function_.RegisterOf(body.parameters[i])},
                 {function_.RegisterOf(node.results[i])});
    }
    sizes_.InRegion([&] {
      BlockEmitter inner(function_, body, body.parameters);
      inner.EmitNodes();
      inner.MoveResultsTo(node.results);
      sizes_.Blame(node.origins[0]);
      code_.CopySize({more}, sizes_.Get((loop.proceed && loop.trip + 1 < loop.trips).value()));
      code_.CopySize(trip, sizes_.Get(loop.trip + 1));
    });
    Jump(head);
    Land(to_exit);
  }

  Function& function_;
  SizeRegisters& sizes_;
  vm::Assembler& code_;
  const Block& block_;
  const Lifetimes lifetimes_;
  std::vector<const Node*> nodes_;
  absl::flat_hash_set<Value> owned_;
  absl::flat_hash_set<Value> loaded_;  // constants
  const bool is_main_;

  size_t position_ = 0;
  std::map<Device, Storage> storages_;  // of the current stretch
};

// Returns how many value registers it needs. The parameters are in the first ones.
uint32_t EmitVersion(Function& function, const Graph& graph, bool is_main) {
  function.registers.clear();
  function.outputs.clear();
  for (Value parameter : graph.body.parameters) function.RegisterOf(parameter);
  for (size_t i = 0; i < graph.output_count(); ++i) {
    const Value result = graph.body.results[i];
    if (result.type().is_tensor()) function.outputs.try_emplace(Unaliased(result), i);
  }
  function.sizes.InRegion([&] {
    BlockEmitter body(function, graph.body, {}, is_main);
    body.PredictShapes(absl::MakeSpan(graph.body.results).first(graph.output_count()));
    body.EmitNodes();
    body.Return();
  });
  return function.registers.size();
}

}  // namespace

void EmitBytecode(const Graph& graph, CodeGenerator& kernels, ProgramTables& tables) {
  Function function{kernels, tables};
  const auto inputs = static_cast<uint32_t>(graph.input_count());
  for (uint32_t input = 0; input < inputs; ++input) function.code.CheckInput({input});
  for (uint32_t state = 0; state < graph.states.size(); ++state)
    function.code.LoadState({inputs + state}, {state});

  if (graph.general != nullptr) function.code.JumpIfSizesDiffer({});
  const vm::Label to_general = function.code.here();
  uint32_t registers = EmitVersion(function, graph, /*is_main=*/true);
  if (graph.general != nullptr) {
    function.code.LandHere(to_general);
    const size_t formulas = tables.contents().memory_formulas.size();
    registers = std::max(registers, EmitVersion(function, *graph.general, /*is_main=*/false));
    tables.contents().memory_formulas.resize(formulas);
  }

  tables.contents().main = std::make_unique<format::FunctionT>();
  tables.contents().main->value_registers = registers;
  tables.contents().main->size_registers = function.sizes.count();
  tables.contents().main->code = function.code.words();
}

}  // namespace limber
