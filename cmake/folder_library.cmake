# Compiles each .proto file under the calling folder into `target`. a/b.proto is included as "a/b.pb.h".
function(sketchcar_generate_messages target)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  foreach(schema IN LISTS schemas)
    string(REGEX REPLACE "proto$" "pb" stem ${generated}/${schema})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h DEPENDS ${PROJECT_SOURCE_DIR}/${schema} VERBATIM
      COMMAND protobuf::protoc --cpp_out=lite:${generated} -I ${PROJECT_SOURCE_DIR} ${schema})
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
    target_sources(${target} PRIVATE ${stem}.cc)
    target_include_directories(${target} SYSTEM PUBLIC ${generated})
    target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite)
  endforeach()
endfunction()

# Makes one static library of every source under the calling folder, main.cc aside.
function(sketchcar_folder_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  sketchcar_generate_messages(${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  sketchcar_sanitize(${name})
endfunction()
