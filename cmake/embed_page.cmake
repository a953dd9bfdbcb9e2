# Adds a source to `target` that defines page_assets() with the text of each file in `folder`.
function(sketchcar_embed_page target folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ ${file} text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "sidecar/page/assets.h"

std::span<const sketchcar::PageAsset> sketchcar::page_assets() {
  static constexpr PageAsset kAssets[] = {
@entries@  };
  return kAssets;
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
