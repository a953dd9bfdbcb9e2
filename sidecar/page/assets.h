#pragma once

#include <span>
#include <string_view>

namespace sketchcar {

struct PageAsset {
  std::string_view name;
  std::string_view text;
};

/// The files in assets/, which cmake/embed_page.cmake compiles in.
std::span<const PageAsset> page_assets();

}  // namespace sketchcar
