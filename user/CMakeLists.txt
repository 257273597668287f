# Each folder is one target. cmake/Layout.cmake says which others it may use.

function(perftally_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cpp)
  list(TRANSFORM layer_USES PREPEND perftally_)
  add_library(perftally_${name} STATIC ${sources})
  perftally_compile_together(perftally_${name})
  target_link_libraries(perftally_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()

perftally_layer(base LIBRARIES ${LIBCSV})
perftally_check_layout_before(perftally_base)
target_include_directories(perftally_base PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(perftally_base PUBLIC fmt::fmt)
perftally_layer(model USES base)
perftally_embed_text(perftally_model model/data/metrics.csv)
perftally_layer(host USES model)
perftally_layer(events USES host LIBRARIES ${CMAKE_DL_LIBS})
# libpfm has its own copy of the kernel's header.
set_source_files_properties(events/pfm.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(table descriptions errata processors spellings)
  perftally_embed_text(perftally_events events/data/${table}.csv)
endforeach()
perftally_layer(perf USES events LIBRARIES PkgConfig::libzstd)
perftally_layer(loader USES base LIBRARIES PkgConfig::libbpf)
perftally_embed_bpf(perftally_loader tally)
perftally_embed_bpf(perftally_loader uncore)
perftally_layer(symbols USES host LIBRARIES PkgConfig::libdw ${LIBIBERTY} ZLIB::ZLIB)
perftally_layer(engine USES perf loader symbols LIBRARIES Threads::Threads)
perftally_layer(session USES engine LIBRARIES Threads::Threads)
# The program and the shared library are linked from the same objects.
foreach(layer base model host events perf loader symbols engine session)
  set_target_properties(perftally_${layer} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()
perftally_layer(output USES model LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
perftally_embed_text(perftally_output output/page/page.html)
perftally_layer(server USES session output LIBRARIES Boost::headers Threads::Threads)
target_compile_definitions(perftally_server PRIVATE PERFTALLY_VERSION="${PROJECT_VERSION}")
perftally_layer(cli USES server LIBRARIES CLI11::CLI11 PkgConfig::ncursesw)
set_source_files_properties(cli/parser.cpp server/http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(text perftally.1.in perftally.bash _perftally)
  perftally_embed_text(perftally_cli cli/data/${text})
endforeach()

file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(perftally_api SHARED ${api_sources})
add_library(perftally::perftally ALIAS perftally_api)
perftally_compile_together(perftally_api)
target_link_libraries(perftally_api PRIVATE perftally_session)
target_include_directories(perftally_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(perftally_api INTERFACE cxx_std_17)
target_compile_definitions(perftally_api
  PRIVATE PERFTALLY_INTERNAL PERFTALLY_VERSION="${PROJECT_VERSION}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
# Lazy binding would fault in the middle of what a caller counts.
target_link_options(perftally_api
  PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,now)
# The 1 is that of the API's namespace, and does not follow the project's version.
set_target_properties(perftally_api PROPERTIES
  OUTPUT_NAME perftally EXPORT_NAME perftally SOVERSION 1 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_executable(perftally cli/main.cpp)
target_link_libraries(perftally PRIVATE perftally_cli)
target_compile_definitions(perftally PRIVATE PERFTALLY_VERSION="${PROJECT_VERSION}")
# clang-tidy reads all of cli/ with the flags of main.cpp.
target_include_directories(perftally SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
set_target_properties(perftally PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Laid out as they would be under a prefix. A cross build cannot run the program for its man page.
set(share ${PROJECT_BINARY_DIR}/share)
configure_file(cli/data/perftally.bash ${share}/bash-completion/completions/perftally COPYONLY)
configure_file(cli/data/_perftally ${share}/zsh/site-functions/_perftally COPYONLY)
if(NOT CMAKE_CROSSCOMPILING)
  # So that this one target makes all that is installed.
  add_dependencies(perftally perftally_api)
  add_custom_command(TARGET perftally POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${share}/man/man1
    COMMAND perftally manual -o ${share}/man/man1/perftally.1
    BYPRODUCTS ${share}/man/man1/perftally.1
    VERBATIM)
endif()
