#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/import/catalog.h"
#include "compiler/import/options.h"
#include "compiler/ir/graph.h"
#include "formats/zip.h"

namespace limber {

// `path` is for messages.
absl::StatusOr<Graph> ImportKeras(const std::string& path, formats::ZipReader& archive,
                                  const ImportOptions& options);

Catalog KerasCatalog();

}  // namespace limber
