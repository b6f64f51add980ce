#include "compiler/import/onnx/unblock_channels.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/import/onnx/block_votes.h"
#include "compiler/import/onnx/operators/microsoft_domains.h"
#include "compiler/ir/model_error.h"

namespace limber::onnx_import {
namespace {

constexpr std::string_view kAdvice =
    "; compile the model that it was made from, or save it at ORT_ENABLE_EXTENDED";

// What ONNX Runtime applies to blocked images as they lie.
constexpr std::string_view kElementwise[] = {"Add",  "Gelu",    "HardSigmoid", "Mul", "QuickGelu",
                                             "Relu", "Sigmoid", "Sum",         "Tanh"};

int64_t IntAttribute(const Step& step, std::string_view name, int64_t otherwise) {
  const auto found = std::ranges::find(step.attributes, name, &Step::Attribute::name);
  return found == step.attributes.end() ? otherwise : found->value->i();
}

// A plan only points to its attributes.
template <int64_t kValue>
const onnx::AttributeProto* LastingAttribute() {
  static const absl::NoDestructor<onnx::AttributeProto> attribute([] {
    onnx::AttributeProto made;
    made.set_type(onnx::AttributeProto::INT);
    made.set_i(kValue);
    return made;
  }());
  return attribute.get();
}

class Unblocker {
 public:
  Unblocker(Plan& plan, TensorReader& tensors) : plan_(plan), tensors_(tensors) {}

  void Run() {
    Visit(plan_.main);
    if (blocked_steps_.empty()) return;
    const onnx::AttributeProto* block = BlockSize() == kNarrowBlock
                                            ? LastingAttribute<kNarrowBlock>()
                                            : LastingAttribute<kWideBlock>();
    for (Step* step : blocked_steps_)
      step->attributes.insert(step->attributes.begin(), {kBlockAttribute, block});
  }

 private:
  static constexpr int64_t kUnknownChannels = 0;

  bool IsBlocked(Slot slot) const { return channels_.contains(slot); }

  Value Initializer(const Step& step, size_t input) const {
    if (input >= step.inputs.size() || step.inputs[input] == kOmitted) return {};
    const onnx::TensorProto* tensor = plan_.slots[step.inputs[input]].initializer;
    return tensor == nullptr ? Value() : tensors_.Read(*tensor);
  }

  void Visit(Subgraph& graph) {
    for (Step& step : graph.steps) {
      for (Subgraph& inner : step.subgraphs) Visit(inner);
      if (step.kind == Step::Kind::kOperator && step.node->domain() == kBlockedDomain) {
        VisitBlockedOperator(step);
      } else if (std::ranges::any_of(step.inputs, [&](Slot slot) { return IsBlocked(slot); })) {
        VisitOtherReader(step);
      }
    }
    for (Slot slot : graph.outputs) {
      if (!IsBlocked(slot)) continue;
      Refuse("output '", plan_.slots[slot].name, "' has its channels in blocks", kAdvice);
    }
  }

  void VisitBlockedOperator(Step& step) {
    blocked_steps_.push_back(&step);
    const std::string& name = step.node->op_type();
    if (name == "Conv") return VisitConvolution(step);
    const bool is_entry = name == "ReorderInput";
    ExpectLayout(step, 0, /*blocked=*/!is_entry);
    const int64_t channels = is_entry ? kUnknownChannels : channels_.at(step.inputs[0]);
    if (name != "ReorderOutput") return MarkResult(step, channels);
    // Less than a block is padding.
    if (IntAttribute(step, "channels", channels) <= channels - kNarrowBlock) may_be_narrow_ = false;
  }

  void VisitConvolution(const Step& step) {
    const Value filters = Initializer(step, 1);
    Expect(filters && filters.rank() == 4, Describe(step),
           ": expected an initializer of rank 4 for the weights");
    const int64_t count = filters.dim(0).constant().value_or(0);
    const int64_t channels = filters.dim(1).constant().value_or(0);
    const int64_t groups = std::max<int64_t>(IntAttribute(step, "group", 1), 1);
    if (groups == 1 && !IsBlocked(step.inputs[0])) {
      // An image with fewer channels than a block is read as it is.
      if (channels >= kNarrowBlock) may_be_narrow_ = false;
      if (channels >= kWideBlock) may_be_wide_ = false;
    } else {
      ExpectLayout(step, 0, /*blocked=*/true);
      const bool is_depthwise = channels == 1 && count == groups;
      if (!is_depthwise) NoteWholeBlocks({channels, count / groups});
    }
    if (step.inputs.size() > 3 && step.inputs[3] != kOmitted)
      ExpectLayout(step, 3, /*blocked=*/true);
    NoteWholeBlocks({count});
    filters_.insert(filters);
    MarkResult(step, count);
  }

  void VisitOtherReader(Step& step) {
    const std::string& name = step.node->op_type();
    const bool is_operator = step.kind == Step::Kind::kOperator;
    if (is_operator && name == "Reshape" && DropReshapeOfBlocks(step))
      return MarkResult(step, channels_.at(step.inputs[0]));
    const bool joins_channels = name == "Concat" && IntAttribute(step, "axis", 0) == 1;
    Expect(is_operator && (joins_channels || std::ranges::count(kElementwise, name) != 0),
           Describe(step), " reads channels in blocks, which is not supported", kAdvice);
    for (size_t i = 0; i < step.inputs.size(); ++i) ExpectLayout(step, i, /*blocked=*/true);
    MarkResult(step, joins_channels ? kUnknownChannels : channels_.at(step.inputs[0]));
  }

  // Around a sum that may broadcast, the blocks get an axis of their own and lose it again.
  bool DropReshapeOfBlocks(Step& step) {
    const Value shape = Initializer(step, 1);
    if (!shape || shape.dtype() != DType::kInt64 || (shape.count() != 4 && shape.count() != 5))
      return false;
    Axes sizes(shape.bytes().size() / sizeof(int64_t));
    std::memcpy(sizes.data(), shape.bytes().data(), shape.bytes().size());
    // A 0 keeps a size, so only the channels change.
    if (sizes.Pick({0, 2, 3}) != Axes(3, 0)) return false;
    if (sizes.rank() == 5) {
      may_be_narrow_ = may_be_narrow_ && sizes[4] == kNarrowBlock;
      may_be_wide_ = may_be_wide_ && sizes[4] == kWideBlock;
    }
    step.kind = Step::Kind::kForward;
    step.inputs.resize(1);
    return true;
  }

  void ExpectLayout(const Step& step, size_t input, bool blocked) const {
    Expect(input < step.inputs.size() && IsBlocked(step.inputs[input]) == blocked, Describe(step),
           ": expected input ", input, blocked ? " to" : " not to", " have its channels in blocks");
  }

  void MarkResult(const Step& step, int64_t channels) {
    if (!step.outputs.empty() && step.outputs[0] != kOmitted) channels_[step.outputs[0]] = channels;
  }

  void NoteWholeBlocks(const Axes& counts) {
    for (int64_t count : counts) {
      may_be_narrow_ = may_be_narrow_ && count % kNarrowBlock == 0;
      may_be_wide_ = may_be_wide_ && count % kWideBlock == 0;
    }
  }

  int64_t BlockSize() const {
    Expect(may_be_narrow_ || may_be_wide_, "the operators of ", kBlockedDomain,
           " fit blocks of neither ", kNarrowBlock, " nor ", kWideBlock, " channels", kAdvice);
    if (!may_be_narrow_) return kWideBlock;
    // Without filters, both sizes give the same results.
    if (!may_be_wide_ || filters_.empty()) return kNarrowBlock;
    BlockVotes votes;
    for (Value filters : filters_) votes.Add(filters);
    const std::optional<int64_t> winner = votes.Winner();
    if (winner) return *winner;
    Refuse("the file does not show whether its operators of ", kBlockedDomain, " have blocks of ",
           kNarrowBlock, " or of ", kWideBlock, " channels", kAdvice);
  }

  Plan& plan_;
  TensorReader& tensors_;
  std::vector<Step*> blocked_steps_;
  absl::flat_hash_map<Slot, int64_t> channels_;  // of each blocked image, with the padding
  absl::flat_hash_set<Value> filters_;
  bool may_be_narrow_ = true;
  bool may_be_wide_ = true;
};

}  // namespace

void UnblockChannels(Plan& plan, TensorReader& tensors) { Unblocker(plan, tensors).Run(); }

}  // namespace limber::onnx_import
