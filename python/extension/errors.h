#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "python/extension/numpy.h"

namespace limber::python {

// A model's names need not be valid UTF-8, and survive the round trip all the same.
nb::str ToPython(std::string_view text);
std::string FromPython(nb::handle text);

// Such as "list".
std::string TypeName(nb::handle object);

// Raises the exception of that name in limber.errors.
[[noreturn]] void Raise(const char* type, std::string_view message);

// Raises the exception that suits the error of a run.
[[noreturn]] void RaiseRunError(const absl::Status& status);

// Does so unless it is OK. An exception that Python has set goes before the status that it caused.
void Check(const absl::Status& status);

}  // namespace limber::python
