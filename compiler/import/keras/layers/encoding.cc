#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/segments.h"

// From numbers to classes, and from classes to vectors. One that is out of range turns nothing on.
namespace limber::keras_import {
namespace {

Value OneHotOf(Builder& op, Value ids, Dim classes, int64_t axis, DType dtype) {
  return OneHot(op, ids, classes, axis, Cast(dtype, 0), Cast(dtype, 1), /*wrap_negative=*/false);
}

// Combines `weights` for each class, over the first axis after the batch.
Value Tally(Builder& op, Value ids, Value weights, Dim classes, Op combine) {
  if (ids.rank() == 0) ids = Unsqueeze(op, ids, {0});
  const int axis = ids.rank() > 1 ? 1 : 0;
  RequireBroadcastsTo(op, weights, ids.shape());
  const Value terms = Expand(op, weights, ids.shape());
  return MoveAxis(op,
                  CombineSegments(op, terms, As(op, ids, DType::kInt64), axis, classes, combine, 0),
                  axis, -1);
}

// The setting `output_mode`.
Value Encode(Builder& op, Value ids, std::string_view mode, Dim classes, DType dtype) {
  if (mode == "int") return As(op, ids, DType::kInt32);
  if (mode != "one_hot") {
    return Tally(op, ids, Full(op, dtype, {}, 1), classes,
                 mode == "count" ? Op::kAdd : Op::kMaximum);
  }
  if (ids.rank() == 0) ids = Unsqueeze(op, ids, {0});
  if (ids.rank() > 1 && ids.dim(-1) == 1) {
    ids = Squeeze(op, ids, {-1});
  } else if (ids.rank() > 1) {
    op.Require(Ne(ids.dim(-1), 1), "with a last axis of size 1, as in ", ids.shape(),
               ", the result would lose an axis; declare that size");
  }
  return OneHotOf(op, ids, classes, -1, dtype);
}

Layer CategoryEncoding(LayerConfig& config) {
  ExpectDense(config);
  config.DisableAutocast();
  const std::string_view mode = config.OneOf("output_mode", {"multi_hot", "one_hot", "count"});
  const int64_t classes = config.Positive("num_tokens");
  return
      [=, dtype = config.dtype(), stored = config.variable_dtype()](Builder& op, LayerCall& call) {
        const Value ids = call.input().value();
        const Value weights = mode == "count" ? call.tensor(1, "count_weights").value() : Value();
        return Tensors{weights ? Tally(op, ids, As(op, weights, dtype), classes, Op::kAdd)
                               : Encode(op, ids, mode, classes, stored)};
      };
}

// How many of the ascending `bounds` each element has reached.
Value Digitize(Builder& op, const Tensor& x, const Tensor& bounds) {
  // Bounds are no Python numbers, which would take the width of `x`.
  const Values operands = Promote(op, {x, Promote(op, {bounds})[0]});
  Expect(operands[1].rank() == 1, "expected a list of bounds, got ", operands[1].type());
  return SearchSorted(op, operands[1], operands[0], /*after_equals=*/true);
}

Layer Discretization(LayerConfig& config) {
  ExpectDense(config);
  config.Ignore({"num_bins", "epsilon"});
  Expect(config.Get("bin_boundaries").is_list(), "it has no boundaries; call adapt() first");
  const Tensor bounds = Tensor::Constant(config.Get("bin_boundaries"));
  const std::string_view mode =
      config.OneOf("output_mode", {"int", "one_hot", "multi_hot", "count"});
  return DroppingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    return Encode(op, Digitize(op, x, bounds), mode, bounds.value().count() + 1, dtype);
  });
}

Tensors DigitizeOperation(Builder& op, LayerCall& call) {
  return {Convert(op, Digitize(op, call.tensor(0, "x"), call.tensor(1, "bins")), DType::kInt32)};
}

// The classes of an IntegerLookup: perhaps one for the mask, those for unknown tokens, and then one
// for each known token.
class Vocabulary {
 public:
  Vocabulary(LayerConfig& config, bool mask_has_class)
      : unknown_token_(config.Get("oov_token").is_null() ? -1 : config.Get("oov_token").integer()),
        unknown_classes_(config.Tuple("num_oov_indices", 1, 0)[0]) {
    config.OneOf("oov_method", {"floormod"});
    if (config.Has("mask_token")) mask_token_ = config.Get("mask_token").integer();
    first_unknown_ = mask_token_ && mask_has_class ? 1 : 0;
    std::vector<int64_t> tokens = ReadTokens(config);
    // The list may begin with a token for each special class.
    auto is_special = [&](int64_t i) {
      return tokens[i] == (i < first_unknown_ ? mask_token_ : unknown_token_);
    };
    if (std::ssize(tokens) >= first_known() &&
        std::ranges::all_of(std::views::iota(int64_t{0}, first_known()), is_special)) {
      tokens.erase(tokens.begin(), tokens.begin() + first_known());
    }
    std::vector<Scalar> elements;
    for (int64_t token : tokens) elements.push_back(Scalar::FromInteger(DType::kInt64, token));
    tokens_ = Value::Constant(DType::kInt64, {elements.size()}, elements);
  }

  Dim classes() const { return first_known() + tokens_.count(); }

  // A mask without a class gives -1.
  Value ClassesOf(Builder& op, Value x) const {
    const Value places = PositionsAmong(op, x, tokens_, Duplicate::kFirst);
    return Map(op, x, places, [&](Expr token, Expr given) {
      const Expr place = Cast(DType::kInt64, given);
      const Expr otherwise = unknown_classes_ > 0
                                 ? first_unknown_ + FloorModulo(token, unknown_classes_)
                                 : op.Fault(DType::kInt64, token, " is not in the vocabulary");
      const Expr found = If(place < tokens_.count(), place + first_known(), otherwise);
      return mask_token_ ? If(Eq(token, *mask_token_), first_unknown_ - 1, found) : found;
    });
  }

  Value TokensOf(Builder& op, Value x) const {
    return Map(op, x, [&](Expr id) {
      const Expr token =
          If(id >= first_known() && id < classes(), tokens_[{id - first_known()}], unknown_token_);
      return mask_token_ ? Select(Eq(id, 0), *mask_token_, token) : token;
    });
  }

 private:
  // What adapt() has found lies in a file, with a token on each line.
  static std::vector<int64_t> ReadTokens(LayerConfig& config) {
    std::vector<int64_t> tokens;
    if (config.Has("vocabulary")) {
      for (const Json& token : config.Get("vocabulary").list()) tokens.push_back(token.integer());
      return tokens;
    }
    const std::string text = config.Asset("vocabulary.txt");
    for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
      Expect(absl::SimpleAtoi(line, &tokens.emplace_back()),
             "expected an integer on each line of its vocabulary");
    }
    return tokens;
  }

  int64_t first_known() const { return first_unknown_ + unknown_classes_; }

  std::optional<int64_t> mask_token_;
  int64_t unknown_token_;
  int64_t unknown_classes_;
  int64_t first_unknown_;
  Value tokens_;
};

Layer IntegerLookup(LayerConfig& config) {
  ExpectDense(config);
  config.DisableAutocast();
  config.Ignore({"idf_weights", "max_tokens", "salt", "vocabulary_dtype", "vocabulary_size"});
  const std::string_view mode =
      config.OneOf("output_mode", {"int", "one_hot", "multi_hot", "count"});
  const Vocabulary vocabulary(config, /*mask_has_class=*/mode == "int");
  const Dim classes = config.Bool("pad_to_max_tokens", false) ? Dim(config.Positive("max_tokens"))
                                                              : vocabulary.classes();
  return DroppingMask([=, inverts = config.Bool("invert", false)](Builder& op, Value x) {
    x = As(op, x, DType::kInt64);
    if (inverts) return vocabulary.TokensOf(op, x);
    const Value ids = vocabulary.ClassesOf(op, x);
    return mode == "int" ? ids : Encode(op, ids, mode, classes, DType::kInt64);
  });
}

Layer OneHotOperation(LayerConfig& config) {
  ExpectDense(config);
  const int64_t classes = config.Positive("num_classes");
  const DType dtype = ReadResultType(config).value_or(DType::kFloat32);
  return DroppingMask([=, axis = config.Int("axis", -1)](Builder& op, Value x) {
    return OneHotOf(op, x, classes, axis, dtype);
  });
}

Layer MultiHot(LayerConfig& config) {
  ExpectDense(config);
  Expect(config.Int("axis", -1) == -1, "only axis=-1 is supported; move the axis afterwards");
  const int64_t classes = config.Positive("num_classes");
  const DType dtype = ReadResultType(config).value_or(DType::kFloat32);
  return DroppingMask(
      [=](Builder& op, Value x) { return Encode(op, x, "multi_hot", classes, dtype); });
}

}  // namespace

LayerKinds EncodingKinds() {
  return {
      {"CategoryEncoding", CategoryEncoding},
      {"Discretization", Discretization},
      {"IntegerLookup", IntegerLookup},
      {"ops.Digitize", WithoutSettings(DigitizeOperation)},
      {"ops.MultiHot", MultiHot},
      {"ops.OneHot", OneHotOperation},
  };
}

}  // namespace limber::keras_import
