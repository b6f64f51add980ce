#include "compiler/codegen/llvm/llvm_function.h"

#include <utility>

#include "absl/strings/str_join.h"

namespace limber {

LlvmType LlvmType::Of(DType dtype, int lanes) {
  return dtype == DType::kBool ? LlvmType{"i1", lanes} : Stored(dtype, lanes);
}

LlvmType LlvmType::Stored(DType dtype, int lanes) {
  switch (ByteSize(dtype)) {
    case 1: return {"i8", lanes};
    case 2: return {"i16", lanes};
    case 4: return {IsFloat(dtype) ? "float" : "i32", lanes};
    default: return {IsFloat(dtype) ? "double" : "i64", lanes};
  }
}

std::string LlvmType::text() const {
  return lanes == 0 ? std::string(element) : absl::StrCat("<", lanes, " x ", element, ">");
}

LlvmValue LlvmValue::Literal(LlvmType type, const absl::AlphaNum& literal) {
  if (type.lanes == 0) return {type, absl::StrCat(literal)};
  return {type, absl::StrCat("splat (", type.element, " ", literal, ")")};
}

LlvmValue LlvmFunction::Binary(std::string_view instruction, const LlvmValue& a,
                               const LlvmValue& b) {
  return Compute(a.type, instruction, " ", a, ", ", b.name);
}

LlvmValue LlvmFunction::Compare(std::string_view instruction, const LlvmValue& a,
                                const LlvmValue& b) {
  return Compute(a.type.Holding("i1"), instruction, " ", a, ", ", b.name);
}

LlvmValue LlvmFunction::Select(const LlvmValue& test, const LlvmValue& a, const LlvmValue& b) {
  return Compute(a.type, "select ", test, ", ", a, ", ", b);
}

LlvmValue LlvmFunction::Convert(std::string_view instruction, const LlvmValue& x, LlvmType to) {
  return x.type == to ? x : Compute(to, instruction, " ", x, " to ", to);
}

LlvmValue LlvmFunction::Intrinsic(std::string_view name, absl::Span<const LlvmValue> operands) {
  const LlvmType type = operands[0].type;
  return Compute(type, "call ", type, " @llvm.", name, "(", absl::StrJoin(operands, ", "), ")");
}

LlvmValue LlvmFunction::Clamp(const LlvmValue& x, const LlvmValue& least, const LlvmValue& most) {
  return Intrinsic("smin", {Intrinsic("smax", {x, least}), most});
}

LlvmValue LlvmFunction::Splat(const LlvmValue& x, int lanes) {
  if (x.type.lanes != 0 || lanes == 0) return x;
  const LlvmType type{x.type.element, lanes};
  if (x.name[0] != '%') return LlvmValue::Literal(type, x.name);
  const LlvmValue first = Compute(type, "insertelement ", type, " poison, ", x, ", i64 0");
  return Compute(type, "shufflevector ", first, ", ", type, " poison, ", type.Holding("i32"),
                 " zeroinitializer");
}

LlvmValue LlvmFunction::Extract(const LlvmValue& vector, const LlvmValue& lane) {
  if (vector.type.lanes == 0) return vector;
  return Compute({vector.type.element}, "extractelement ", vector, ", ", lane);
}

LlvmValue LlvmFunction::Shuffle(const LlvmValue& a, const LlvmValue& b, int count,
                                absl::FunctionRef<int(int)> source) {
  std::string sources;
  for (int lane = 0; lane < count; ++lane)
    absl::StrAppend(&sources, lane == 0 ? "" : ", ", "i32 ", source(lane));
  return Compute({a.type.element, count}, "shufflevector ", a, ", ", b, ", ",
                 LlvmType{"i32", count}, " <", sources, ">");
}

LlvmValue LlvmFunction::Address(const LlvmValue& base, LlvmType element, const LlvmValue& offset) {
  return Compute(offset.type.Holding("ptr"), "getelementptr ", element.element, ", ", base, ", ",
                 offset);
}

LlvmValue LlvmFunction::Field(const LlvmValue& base, size_t offset, LlvmType type) {
  return Compute(type, "load ", type, ", ",
                 Address(base, {"i8"}, I64(static_cast<int64_t>(offset))));
}

LlvmFunction::Variable LlvmFunction::Allocate(LlvmType type, int count) {
  Variable variable{.type = type};
  AtEntry([&] { variable.address = Compute(kPointer, "alloca ", type, ", i32 ", count); });
  return variable;
}

LlvmFunction::Variable LlvmFunction::Declare(const LlvmValue& initial) {
  Variable variable = Allocate(initial.type);
  Set(variable, initial);
  return variable;
}

LlvmValue LlvmFunction::Struct(absl::Span<const LlvmValue> fields) {
  LlvmValue address = Allocate(kI64, static_cast<int>(fields.size())).address;
  for (int i = 0; i < std::ssize(fields); ++i)
    Do("store ", fields[i], ", ", Address(address, kI64, I64(i)));
  return address;
}

LlvmValue LlvmFunction::Get(const Variable& variable) {
  return Compute(variable.type, "load ", variable.type, ", ", variable.address);
}

void LlvmFunction::Set(const Variable& variable, const LlvmValue& value) {
  Do("store ", Splat(value, variable.type.lanes), ", ", variable.address);
}

void LlvmFunction::If(const LlvmValue& test, Body if_true, Body if_false) {
  Branch(test, "", if_true, if_false);
}

void LlvmFunction::IfRarely(const LlvmValue& test, Body if_true) {
  Branch(test, R"(, !prof !{!"branch_weights", i32 1, i32 100000})", if_true, [] {});
}

void LlvmFunction::Return() {
  Do("ret void");
  Begin(NewLabel());
}

void LlvmFunction::Branch(const LlvmValue& test, std::string_view weights, Body if_true,
                          Body if_false) {
  const std::string labels[] = {NewLabel(), NewLabel(), NewLabel()};
  Do("br ", test, ", label %", labels[0], ", label %", labels[1], weights);
  for (int side = 0; side < 2; ++side) {
    Begin(labels[side]);
    (side == 0 ? if_true : if_false)();
    Do("br label %", labels[2]);
  }
  Begin(labels[2]);
}

LlvmValue LlvmFunction::For(const LlvmValue& begin, const LlvmValue& end, int step,
                            absl::FunctionRef<void(const LlvmValue&)> body) {
  return ForStrided(begin, Binary("sub", end, I64(step - 1)), I64(step), body);
}

LlvmValue LlvmFunction::ForStrided(const LlvmValue& begin, const LlvmValue& end,
                                   const LlvmValue& step,
                                   absl::FunctionRef<void(const LlvmValue&)> body) {
  const std::string head = NewLabel();
  const std::string trip = NewLabel();
  const std::string exit = NewLabel();
  const Variable counter = Declare(begin);
  Do("br label %", head);
  Begin(head);
  LlvmValue position = Get(counter);
  Do("br ", Compare("icmp slt", position, end), ", label %", trip, ", label %", exit);
  Begin(trip);
  body(position);
  Set(counter, Binary("add nsw", position, step));
  Do("br label %", head);
  Begin(exit);
  return position;
}

void LlvmFunction::AtEntry(Body body) {
  std::string* const previous = std::exchange(current_, &entry_);
  body();
  current_ = previous;
}

std::string LlvmFunction::Finish(std::string_view returned) const {
  return absl::StrCat("define hidden ", signature_, " #0 {\n", entry_, body_, "  ret ", returned,
                      "\n}\n");
}

}  // namespace limber
