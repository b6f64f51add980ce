#include "compiler/ops/text.h"

#include "compiler/ir/strings.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/selection.h"
#include "strings/conversions.h"
#include "strings/matcher.h"

namespace limber {
namespace {

using enum DType;
using strings::Kind;

Values Call(Builder& op, strings::Operation operation, const Values& operands,
            const std::vector<Type>& results) {
  for (Value operand : operands) {
    Expect(operation.kind == Kind::kFormat || operand.dtype() == kString, "expected strings, got ",
           operand.type());
  }
  const absl::Status status = strings::Matcher::Compile(operation).status();
  Expect(status.ok(), status.message());
  return op.Add(primitive::StringCall{std::move(operation)}, operands, results).results;
}

Value MapStrings(Builder& op, strings::Operation operation, const Values& operands,
                 DType dtype = kString) {
  return Call(op, std::move(operation), operands, {{dtype, operands[0].shape()}})[0];
}

// The runtime converts only the widest type of each kind.
DType Widest(DType dtype) {
  if (IsFloat(dtype)) return kFloat64;
  return dtype == kUInt64 ? kUInt64 : kInt64;
}

Value WithoutStopWords(Builder& op, Value list, const Normalization& normalization) {
  std::vector<std::string> words = normalization.stop_words;
  Value compared = list;
  if (!normalization.stop_words_match_case) {
    compared = MapStrings(op, {Kind::kLowerCase}, {list});
    for (std::string& word : words) word = strings::LowerCase(word).value_or(word);
  }
  const Value stop_words = StringConstant({Dim(words.size())}, words);
  const Value keeps = Map(
      op, compared,
      [&](Expr word) {
        return !Reduce(Op::kMaximum, stop_words.dim(0),
                       [&](Expr k) { return Eq(stop_words[{k}], word); });
      },
      kBool);
  const Value kept = Compress(op, list, keeps, 0);
  return op.Generate(kString, {Max(kept.dim(0), 1)}, [&](const Index& at) {
    return If(at[0] < kept.dim(0), kept[at], StringScalar(""));
  });
}

}  // namespace

Value JoinStrings(Builder& op, Value a, Value b) {
  const Shape shape = BroadcastShapes(op, a.shape(), b.shape());
  auto spread = [&](Value x) {
    return op.Generate(x.dtype(), shape,
                       [&](const Index& at) { return Broadcasted(x, shape, at); });
  };
  return MapStrings(op, {Kind::kJoin}, {spread(a), spread(b)});
}

Value MatchesPattern(Builder& op, Value x, const std::string& pattern) {
  return MapStrings(op, {Kind::kMatch, {pattern}}, {x}, kBool);
}

Value FormatNumbers(Builder& op, Value x) {
  return MapStrings(op, {Kind::kFormat}, {Convert(op, x, Widest(x.dtype()))});
}

Value ParseNumbers(Builder& op, Value x, DType dtype) {
  return MapStrings(op, {Kind::kParse}, {x}, Widest(dtype));
}

Pieces CutStrings(Builder& op, Value x, strings::Operation operation) {
  const Type pieces = WithFreshSymbols({kString, x.shape().Then({kVaries})});
  const Values results = Call(op, std::move(operation), {x}, {pieces, {kInt64, x.shape()}});
  return {results[0], results[1]};
}

Value PadPieces(Builder& op, const Pieces& cut, const std::string& padding, bool marks) {
  const int mark = marks ? 1 : 0;
  const Dim width = cut.pieces.dim(-1);
  const Shape shape = cut.pieces.shape().With(-1, Select(width > 0, width + 2 * mark, 0));
  return op.Generate(kString, shape, [&](const Index& at) {
    const Expr position = at[-1] - mark;
    const Expr count = cut.counts[at.Before(at.rank() - 1)];
    Expr filler = StringScalar(padding);
    if (marks) {
      filler = Select(position < 0, StringScalar("\x02"),
                      Select(Eq(position, count), StringScalar("\x03"), filler));
    }
    return If(position >= 0 && position < count, cut.pieces[at.With(-1, position)], filler);
  });
}

Value NormalizeStrings(Builder& op, Value x, const Normalization& normalization) {
  Expect(x.dtype() == kString && (x.rank() == 1 || x.rank() == 2),
         "expected a list or a row of strings, got ", x.type());
  if (!normalization.stop_words.empty()) {
    if (x.rank() == 2) op.Require(Eq(x.dim(0), 1), "expected one row, got ", x.shape());
    const Value kept = WithoutStopWords(op, Reshape(op, x, {x.count()}), normalization);
    x = x.rank() == 2 ? Reshape(op, kept, {1, kept.dim(0)}) : kept;
  }
  if (normalization.case_change == CaseChange::kNone) return x;
  const bool lowers = normalization.case_change == CaseChange::kLower;
  return MapStrings(op, {lowers ? Kind::kLowerCase : Kind::kUpperCase}, {x});
}

}  // namespace limber
