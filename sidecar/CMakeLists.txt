sketchcar_folder_library(sketchcar_sidecar sketchcar_optimizer PkgConfig::httplib Snappy::snappy spdlog::spdlog
                         prometheus-cpp::core nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::zstd)
target_link_libraries(sketchcar_sidecar PRIVATE yaml-cpp PkgConfig::nats PkgConfig::re2)

add_executable(sketchcar main.cc)
target_link_libraries(sketchcar PRIVATE sketchcar_sidecar)
