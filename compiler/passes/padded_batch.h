#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// The rows of a batch of sequences that are padded to one length, and where they lie once packed.
namespace limber {

struct PaddedBatch {
  Dim sequences;
  Dim length;
};

struct Row {
  Expr sequence;
  Expr position;

  bool operator==(const Row&) const = default;
};

// Where a tensor has its rows. The sequence may be the outer part of an axis, as in
// [sequences * heads, length, depth] or [sequences * length, features]. A packed tensor has the
// same rank: it lacks that part, and has all packed rows in the place of the positions.
class RowLayout {
 public:
  // A guess from the sizes alone. Any guess is sound, since loads are checked against it.
  static std::optional<RowLayout> Of(const Shape& shape, const PaddedBatch& batch);

  RowLayout(int sequence_axis, Shape parts, int position_axis)
      : sequence_axis_(sequence_axis), parts_(std::move(parts)), position_axis_(position_axis) {}

  int position_axis() const { return position_axis_; }
  Shape PackedShape(const Shape& shape, Dim rows) const;

  Row RowOf(const Index& at) const;
  Index Packed(const Index& at, Expr packed_row) const;
  Index Padded(const Index& packed_at, const Row& row) const;

 private:
  int sequence_axis_;
  Shape parts_;  // of that axis: the sequences, and the rest
  int position_axis_;
};

// A sequence's positions from `first` up to `end`. If there are none, `first` is at least the
// length and `end` at most 0, so that the hull of several spans is a minimum and a maximum.
struct Span {
  Expr first;
  Expr end;

  Span Hull(const Span& other) const { return {Min(first, other.first), Max(end, other.end)}; }
  Expr Contains(Expr position) const { return first <= position && position < end; }
  // The hull for all values of a loop variable.
  Span Over(Dim variable) const;
};

// Each sequence's span of rows, one after the other.
class PackedRows {
 public:
  // Binds the symbol `count`. The span is over the loop variable of [sequences].
  PackedRows(Builder& op, const PaddedBatch& batch, const Span& span, Dim count);

  Span SpanOf(Expr sequence) const { return {firsts_[{sequence}], ends_[{sequence}]}; }
  Expr PlaceOf(const Row& row) const { return row.position + shifts_[{row.sequence}]; }
  Expr PositionAt(Expr sequence, Expr place) const { return place - shifts_[{sequence}]; }
  Row RowAt(Expr place) const;

 private:
  Value firsts_;
  Value ends_;
  Value shifts_;
  Value sequences_;  // of each packed row
};

}  // namespace limber
