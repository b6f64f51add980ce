#pragma once

#include <map>
#include <memory>
#include <string>

#include "formats/zip.h"

namespace limber::torch_import {

// The entries of a .pt2 file, named without the top folder that they share.
class Archive {
 public:
  // Refuses any other ZIP, saying what it is and what to do instead.
  explicit Archive(formats::ZipReader& zip);

  // The name of its one exported program: "model", unless it was packaged by hand.
  const std::string& model() const { return model_; }

  bool Has(const std::string& name) const { return entries_.contains(name); }
  std::shared_ptr<const std::string> Read(const std::string& name);

 private:
  [[noreturn]] void RefuseOtherFormat() const;

  formats::ZipReader& zip_;
  std::map<std::string, size_t> entries_;
  std::string model_;
};

}  // namespace limber::torch_import
