#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace limber {

// The axis that `axis` means among `rank`, counting from the end if it is negative. Refuses others.
int NormalizeAxis(int64_t axis, int64_t rank);

// One T for each axis of a tensor. Axes come from models, so every access is checked, and a
// negative one counts from the end.
template <typename T>
class PerAxis : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;
  PerAxis(Base items) : Base(std::move(items)) {}  // NOLINT(google-explicit-constructor)

  int rank() const { return static_cast<int>(this->size()); }
  T& operator[](int64_t axis) { return Base::operator[](NormalizeAxis(axis, rank())); }
  const T& operator[](int64_t axis) const { return Base::operator[](NormalizeAxis(axis, rank())); }

  // As Python's [:end] and [begin:].
  PerAxis Before(int64_t end) const { return PerAxis(this->begin(), Boundary(end)); }
  PerAxis From(int64_t begin) const { return PerAxis(Boundary(begin), this->end()); }

  PerAxis With(int64_t axis, T item) const {
    PerAxis result = *this;
    result[axis] = std::move(item);
    return result;
  }

  PerAxis Without(int64_t axis) const {
    PerAxis result = *this;
    result.erase(result.begin() + NormalizeAxis(axis, rank()));
    return result;
  }

  // `axis` is where the item is in the result.
  PerAxis Inserting(int64_t axis, T item) const {
    PerAxis result = *this;
    result.insert(result.begin() + NormalizeAxis(axis, rank() + 1), std::move(item));
    return result;
  }

  PerAxis Then(const PerAxis& more) const {
    PerAxis result = *this;
    result.insert(result.end(), more.begin(), more.end());
    return result;
  }

  PerAxis Pick(const std::vector<int64_t>& axes) const {
    PerAxis result;
    for (int64_t axis : axes) result.push_back((*this)[axis]);
    return result;
  }

 private:
  auto Boundary(int64_t axis) const {
    return axis == rank() ? this->end() : this->begin() + NormalizeAxis(axis, rank());
  }
};

using Axes = PerAxis<int64_t>;

// begin, begin + 1, ... up to but without end.
Axes AxisRange(int64_t begin, int64_t end);

// Each counted from the front, in the given order. Refuses an axis that is named twice.
Axes NormalizeAxes(const Axes& axes, int64_t rank);

// The axes of `rank` that are not among `axes`, in order.
Axes OtherAxes(const Axes& axes, int64_t rank);

Axes InversePermutation(const Axes& permutation);

}  // namespace limber
