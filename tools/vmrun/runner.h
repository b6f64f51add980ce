#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "tools/vmrun/feed.h"
#include "vm/session.h"
#include "vm/value_views.h"

namespace limber::vmrun {

// A session, and the time that each of its runs may take.
class Runner {
 public:
  Runner(Session session, std::optional<double> timeout_seconds)
      : session_(std::move(session)), timeout_seconds_(timeout_seconds) {}

  Session& session() { return session_; }
  const Program& program() const { return session_.program(); }

  absl::StatusOr<std::vector<OwnedValue>> Run(absl::Span<const ValueView> inputs,
                                              RunOptions options = {}) {
    if (timeout_seconds_) options.deadline = DeadlineAfter(*timeout_seconds_);
    return session_.Run(inputs, options);
  }

  absl::StatusOr<std::vector<OwnedValue>> Run(const Feed& feed, const RunOptions& options = {}) {
    if (feed.resets_state) LIMBER_RETURN_IF_ERROR(session_.ResetState());
    LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> inputs, InputsForRun(program(), feed));
    return Run(ValueViews(inputs).span(), options);
  }

 private:
  Session session_;
  std::optional<double> timeout_seconds_;
};

}  // namespace limber::vmrun
