#include "compiler/reference/environment.h"

namespace limber::reference {

using enum absl::StatusCode;

int64_t Decided(const Estimate& estimate) {
  if (!estimate.is_exact()) throw Failure(kFailedPrecondition, "the outcome depends on rounding");
  return estimate.value.integer();
}

void Environment::BindSymbol(Dim symbol, int64_t number, absl::StatusCode mismatch) {
  if (number < symbol.range().low || number > symbol.range().high) {
    throw Failure(mismatch, symbol, " is ", number, ", which is outside its range");
  }
  Set(symbol, number);
}

void Environment::BindSymbols(Value value, const Datum& datum, absl::StatusCode mismatch) {
  const auto* array = std::get_if<SharedArray>(&datum);
  if (array == nullptr || !value.type().is_tensor() || (*array)->shape.size() != value.rank())
    return;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Dim size = value.dim(axis);
    if (size.kind() != Dim::Kind::kSymbol) continue;
    const std::pair here(value, axis);
    if (!variables_.contains(size)) binders_[size] = here;
    const auto binder = binders_.find(size);
    if (binder != binders_.end() && binder->second == here) {
      BindSymbol(size, (*array)->shape[axis], mismatch);
    }
  }
}

void Environment::Check(const Type& type, const Datum& datum, absl::StatusCode mismatch) const {
  auto check = [&](const SharedArray& array) {
    bool fits = array->dtype == type.dtype && type.rank != Type::Rank::kVacuous;
    if (type.rank == Type::Rank::kKnown) fits &= array->shape.size() == type.shape.size();
    for (int axis = 0; fits && axis < type.shape.rank(); ++axis) {
      fits = type.shape[axis] == kVaries || Size(type.shape[axis]) == array->shape[axis];
    }
    if (fits) return;
    throw Failure(mismatch, "expected ", type, ", got ",
                  DescribeTensor(array->dtype, array->shape));
  };
  const auto* array = std::get_if<SharedArray>(&datum);
  const auto* arrays = std::get_if<Arrays>(&datum);
  if (array != nullptr && !type.is_sequence) {
    check(*array);
  } else if (arrays != nullptr && type.is_sequence) {
    std::ranges::for_each(*arrays, check);
  } else if (array != nullptr || arrays != nullptr || !type.is_optional) {
    throw Failure(mismatch, "expected ", type, ", got another kind of value");
  }
}

void Environment::Bind(Value value, Datum datum, absl::StatusCode mismatch) {
  BindAll({value}, {std::move(datum)}, mismatch);
}

void Environment::BindAll(const Values& values, std::vector<Datum> data,
                          absl::StatusCode mismatch) {
  if (values.size() != data.size()) {
    throw Failure(mismatch, "expected ", values.size(), " values, got ", data.size());
  }
  for (size_t i = 0; i < values.size(); ++i) BindSymbols(values[i], data[i], mismatch);
  for (size_t i = 0; i < values.size(); ++i) {
    Check(values[i].type(), data[i], mismatch);
    values_[values[i]] = std::move(data[i]);
  }
}

const Datum& Environment::Get(Value value) {
  if (auto found = values_.find(value); found != values_.end()) return found->second;
  if (!value.is_constant()) throw Failure(kInternal, "a ", value.type(), " is used unassigned");
  return values_[value] = ToArray({value.dtype(), Sizes(value.shape()), value.bytes().data()});
}

std::vector<Datum> Environment::GetAll(const Values& values) {
  std::vector<Datum> data;
  for (Value value : values) data.push_back(Get(value));
  return data;
}

const Array& Environment::GetArray(Value value) {
  const auto* array = std::get_if<SharedArray>(&Get(value));
  if (array == nullptr) throw Failure(kInternal, "expected a tensor, got ", value.type());
  return **array;
}

int64_t Environment::Size(Dim size) const {
  const std::optional<int64_t> number = Evaluate(size, [&](Dim variable) {
    const auto found = variables_.find(variable);
    if (found == variables_.end()) throw Failure(kInternal, variable, " is used unbound");
    return found->second;
  });
  if (!number) throw Failure(kInvalidArgument, "the size ", size, " overflows");
  return *number;
}

std::vector<int64_t> Environment::Sizes(const Shape& shape) const {
  std::vector<int64_t> sizes;
  for (Dim size : shape) {
    if (sizes.emplace_back(Size(size)) < 0) throw Failure(kInternal, size, " is negative");
  }
  return sizes;
}

}  // namespace limber::reference
