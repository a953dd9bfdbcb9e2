sketchcar_folder_library(sketchcar_sidecar sketchcar_optimizer PkgConfig::httplib Snappy::snappy spdlog::spdlog
                         prometheus-cpp::core nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::isal PkgConfig::zstd)
target_link_libraries(sketchcar_sidecar PRIVATE Boost::headers yaml-cpp OpenSSL::SSL PkgConfig::nats PkgConfig::re2)

include(${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
sketchcar_embed_page(sketchcar_sidecar ${CMAKE_CURRENT_SOURCE_DIR}/page/assets)

add_executable(sketchcar cli/main.cc)
target_link_libraries(sketchcar PRIVATE sketchcar_sidecar)

# Debian 12's spdlog exports parts of an older fmt, whose "{:?}" aborts on text that ends within a UTF-8 character.
# The loader takes a symbol from the first library that has it, so fmt goes first.
target_link_options(sketchcar_sidecar INTERFACE "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:fmt::fmt>,--pop-state")
