#include <algorithm>
#include <iterator>
#include <optional>

#include "compiler/backends/cuda/gpu_kernel_library.h"
#include "compiler/backends/cuda/passes.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

using namespace primitive;  // NOLINT(google-build-using-namespace)

constexpr int64_t kFewElements = 64;

bool IsFew(Value value) {
  return value.type().is_tensor() && (value.count() <= kFewElements).proved();
}

using ValueSet = absl::flat_hash_set<Value>;

// The inputs of int64 and the stages of their reductions. Those are tokens and positions, which are
// short and mostly lie on the CPU. Fetching their bounds from the GPU would cut a run's graph in
// two.
ValueSet ShortIntegers(Block& body) {
  auto is_int64 = [](Value x) { return x.type().is_tensor() && x.dtype() == DType::kInt64; };
  ValueSet found;
  std::ranges::copy_if(body.parameters, std::inserter(found, found.end()), is_int64);
  for (const Node& node : body.nodes) {
    const auto* generate = node.As<Generate>();
    if (generate != nullptr && is_int64(node.result()) && generate->element.Contains(Op::kReduce) &&
        std::ranges::all_of(OwnUses(node), [&](Value used) { return found.contains(used); }))
      found.insert(node.result());
  }
  return found;
}

// Backwards, so that what only leads to a size stays where the size is wanted.
void ChooseDevices(Block& block, const ValueSet& short_integers, ValueSet& wanted_on_cpu) {
  auto is_cheap = [&](Value value) { return IsFew(value) || short_integers.contains(value); };
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
    for (Block& region : node->regions) ChooseDevices(region, short_integers, wanted_on_cpu);
    const Values uses = OwnUses(*node);
    const bool is_kernel = node->As<Generate>() || node->As<Update>();
    const bool leads_to_size =
        node->As<Read>() ||
        ((is_kernel || node->As<Alias>()) && wanted_on_cpu.contains(node->result()) &&
         is_cheap(node->result()) && std::ranges::all_of(uses, is_cheap));
    if (leads_to_size) {
      wanted_on_cpu.insert(uses.begin(), uses.end());
    } else if (node->As<Extend>() || (is_kernel && HasGpuForm(*node))) {
      node->device = Device::kCuda;
    }
  }
}

bool ReadsOnItsDevice(const Node& node) {
  const auto* read = node.As<Read>();
  return node.As<Generate>() || node.As<Update>() || node.As<Call>() || node.As<Extend>() ||
         node.As<StringCall>() || (read != nullptr && read->source == Read::Source::kScalar);
}

// Only the run knows where an input lies, or what comes out of control flow or a sequence.
std::optional<Device> KnownDevice(Value value) {
  if (value.is_constant()) return Device::kCpu;
  const Node* node = value.producer();
  if (node == nullptr) return std::nullopt;
  if (node->As<Alias>()) return KnownDevice(node->operands[0]);
  return ReadsOnItsDevice(*node) ? std::optional(node->device) : std::nullopt;
}

// A value is transferred right where it is defined: once, outside the loops that use it, and for an
// input before the first kernel, so that all the launches can form one graph.
class Transferrer {
 public:
  explicit Transferrer(Block& body) : body_(body) { Visit(body); }

 private:
  void Visit(Block& block) {
    for (Value parameter : block.parameters) definitions_[parameter] = {&block, block.nodes.end()};
    for (auto node = block.nodes.begin(); node != block.nodes.end(); ++node) {
      for (Block& region : node->regions) Visit(region);
      for (Value result : node->results) definitions_[result] = {&block, node};
      if (!ReadsOnItsDevice(*node)) continue;
      Replacements replacements;
      for (Value used : Uses(*node)) {
        if (KnownDevice(used) != node->device)
          replacements[used] = On(node->device, used, node->origins[0]);
      }
      ReplaceUses(*node, replacements);
    }
  }

  Value On(Device device, Value value, Origin user) {
    Value& transferred = transferred_[std::pair(value, device)];
    if (transferred) return transferred;
    const auto [block, producer] =
        value.is_constant() ? std::pair(&body_, body_.nodes.end()) : definitions_.at(value);
    Builder op(*block, producer == block->nodes.end() ? block->nodes.begin() : std::next(producer));
    op.set_origin(user);
    Node& transfer = op.Add(Transfer{}, {value}, {value.type()});
    transfer.device = device;
    return transferred = transfer.result();
  }

  Block& body_;
  absl::flat_hash_map<Value, std::pair<Block*, NodePosition>> definitions_;
  absl::flat_hash_map<std::pair<Value, Device>, Value> transferred_;
};

}  // namespace

void PlaceOnGpu(Graph& graph) {
  ValueSet wanted_on_cpu;
  ChooseDevices(graph.body, ShortIntegers(graph.body), wanted_on_cpu);
  const Transferrer transferrer(graph.body);
}

}  // namespace limber
