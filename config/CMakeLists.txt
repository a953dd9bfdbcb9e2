sketchcar_folder_library(sketchcar_config sketchcar_promql yaml-cpp)
target_link_libraries(sketchcar_config PRIVATE Boost::headers INTERFACE $<LINK_ONLY:Boost::url>)
