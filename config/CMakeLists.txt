sketchcar_folder_library(sketchcar_config sketchcar_promql yaml-cpp)
target_link_libraries(sketchcar_config PRIVATE absl::time Boost::headers nlohmann_json::nlohmann_json PkgConfig::rapidjson ZLIB::ZLIB
                                       INTERFACE $<LINK_ONLY:Boost::url>)
