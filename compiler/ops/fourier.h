#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// Fourier transforms. The last axis of a signal holds a real part and perhaps an imaginary one.
namespace limber {

struct FourierOptions {
  std::optional<Dim> length;  // to which the signal is cut or padded with zeros
  bool inverse = false;
  // The spectrum stops at half the length. The inverse of such a spectrum is real.
  bool one_sided = false;
};

// `axis` may come from data. Any length n takes time of the order of n log n.
Value Dft(Builder& op, Value signal, Dim axis, const FourierOptions& options);

// From [batch, samples, parts] to [batch, frames, bins, 2]. `window` may be absent.
Value Stft(Builder& op, Value signal, Dim frame_length, Dim hop, Value window, bool one_sided);

}  // namespace limber
