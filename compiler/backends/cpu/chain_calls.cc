#include "compiler/backends/cpu/chain_calls.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "compiler/backends/merge_calls.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "kernels/cpu/bands.h"
#include "kernels/cpu/convolution.h"

namespace limber {
namespace {

using primitive::Call;
using ConvolutionCall = cpu::ConvolutionCall<Symbolic>;

constexpr std::string_view kStageMark = "stage";

// A call that can compute some rows of its result from some rows of its input.
struct Link {
  Value input;
  Dim input_rows;
  Dim input_columns;
  Call::Hook epilogue;
  std::optional<ConvolutionCall> windows;

  Dim rows() const { return epilogue.domain[1]; }
  Dim columns() const { return epilogue.domain[2]; }
};

std::optional<Link> AsLink(const Call& call) {
  if (call.routine.starts_with("matmul")) {
    const auto matmul = ArgumentsOf<cpu::MatMulCall<Symbolic>>(call);
    if (matmul.batches != 1 || matmul.products != 1 || matmul.a.offset != 0) return std::nullopt;
    return Link{matmul.a.buffer, matmul.rows, matmul.a.row_stride, matmul.product.epilogue};
  }
  if (!call.routine.starts_with("convolution") && !call.routine.starts_with("depthwise"))
    return std::nullopt;
  const auto windows = ArgumentsOf<ConvolutionCall>(call);
  // Winograd's patches span the lines.
  if (windows.allows_winograd.tensor()[{}] != Expr(Condition(false))) return std::nullopt;
  return Link{windows.input.tensor(), windows.batches * windows.height.input * windows.width.input,
              windows.groups * windows.in_channels, windows.epilogue, windows};
}

// Products take on the shape of the images beside them. Fails if convolutions disagree on that.
std::optional<Chain> Arrange(absl::Span<const Call> calls) {
  std::vector<Link> links;
  for (const Call& call : calls) links.push_back(*AsLink(call));
  Chain chain = {.images = 1};
  Dim height = links[0].rows();
  Dim width = 1;
  if (const auto first = std::ranges::find_if(links, [](Link& x) { return x.windows.has_value(); });
      first != links.end()) {
    chain.images = first->windows->batches;
    height = first->windows->height.input;
    width = first->windows->width.input;
  }
  for (size_t i = 0; i < links.size(); ++i) {
    ConvolutionAxisOf<Symbolic> axis = {
        .input = height, .output = height, .kernel = 1, .stride = 1, .dilation = 1, .padding = 0};
    if (const std::optional<ConvolutionCall>& windows = links[i].windows) {
      if (windows->batches != chain.images || windows->height.input != height ||
          windows->width.input != width)
        return std::nullopt;
      axis = windows->height;
      height = axis.output;
      width = windows->width.output;
    }
    const Value result = links[i].epilogue.target;
    chain.stages.push_back(
        {calls[i], axis, width, links[i].columns() * ByteSize(result.dtype()), result});
  }
  return chain;
}

// How many times a call's arguments name or load a tensor.
int Mentions(const Call& call, Value tensor) {
  int count = 0;
  for (const Call::Argument& argument : call.arguments) {
    std::visit(
        Overloaded{[](Dim) {}, [&](Value buffer) { count += buffer == tensor ? 1 : 0; },
                   [&](const Call::Matrices& each) { count += each.buffer == tensor ? 1 : 0; },
                   [&](const Call::Hook& hook) {
                     count += std::ranges::count(Loads(hook.element), tensor, &Expr::tensor);
                   }},
        argument.value);
  }
  return count;
}

class Chainer {
 public:
  explicit Chainer(Graph& graph) : users_(CountUsers(graph)) {}

  void ChainIn(Block& block) {
    MergeCalls(
        block, [](const Call& call) { return AsLink(call).has_value(); },
        [&](Node& first, const Node& next) { return Extend(first, *next.As<Call>()); });
  }

 private:
  bool Extend(Node& first, const Call& next) {
    Call& merged = *first.As<Call>();
    std::vector<Call> calls = StagesOf(merged);
    if (calls.size() == cpu::kMostStages || !Feeds(*AsLink(calls.back()), next)) return false;
    calls.push_back(next);
    if (!Arrange(calls)) return false;

    merged.routine += "+" + next.routine;
    merged.arguments.clear();
    for (const Call& call : calls) {
      merged.arguments.push_back({std::string(kStageMark), Dim(std::ssize(call.arguments))});
      std::ranges::copy(call.arguments, std::back_inserter(merged.arguments));
    }
    return true;
  }

  bool Feeds(const Link& earlier, const Call& call) {
    const Link later = *AsLink(call);
    const Value between = earlier.epilogue.target;
    // A chain ends where it narrows, since that result costs least to store.
    const bool narrows = (earlier.columns() < earlier.input_columns).proved();
    return later.input == between && users_[between] == 1 && Mentions(call, between) == 1 &&
           later.input_rows == earlier.rows() && later.input_columns == earlier.columns() &&
           !narrows && !(between.count() < cpu::kBandBytes / ByteSize(between.dtype())).proved();
  }

  absl::flat_hash_map<Value, int> users_;
};

}  // namespace

void ChainCalls(Graph& graph) {
  Chainer chainer(graph);
  ForEachBlock(graph.body, [&](Block& block) { chainer.ChainIn(block); });
}

std::vector<Call> StagesOf(const Call& call) {
  if (call.arguments.empty() || call.arguments[0].name != kStageMark) return {call};
  std::vector<Call> calls;
  auto mark = call.arguments.begin();
  for (const std::string_view routine : absl::StrSplit(call.routine, '+')) {
    const auto end = mark + 1 + std::get<Dim>(mark->value).constant_term();
    calls.push_back({std::string(routine), {mark + 1, end}});
    mark = end;
  }
  return calls;
}

std::optional<Chain> AsChain(const Call& call) {
  const std::vector<Call> calls = StagesOf(call);
  return calls.size() > 1 ? Arrange(calls) : std::nullopt;
}

}  // namespace limber
