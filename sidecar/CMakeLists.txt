sketchcar_folder_library(sketchcar_sidecar sketchcar_optimizer PkgConfig::httplib Snappy::snappy spdlog::spdlog
                         prometheus-cpp::core nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::zstd)
