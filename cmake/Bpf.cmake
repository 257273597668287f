# Compiles BPF programs and embeds each in a generated skeleton header.

find_program(BPF_CLANG clang REQUIRED)
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's package.
file(GLOB ubuntu_tool_dirs /usr/lib/linux-tools/*)
find_program(BPFTOOL bpftool HINTS ${ubuntu_tool_dirs} PATHS /usr/sbin REQUIRED)

set(BPF_SKELETON_DIR ${PROJECT_BINARY_DIR}/skeletons)
# v3 has the atomic instructions that return a value.
set(BPF_FLAGS -target bpf -mcpu=v3 -std=gnu17 -O2 -g ${PERFTALLY_WARNINGS}
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=.
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/vmlinux
    -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
if(CMAKE_SYSROOT)
  list(APPEND BPF_FLAGS --sysroot=${CMAKE_SYSROOT})
endif()
list(JOIN BPF_FLAGS "\n" flag_lines)
file(WRITE ${PROJECT_BINARY_DIR}/bpf/compile_flags.txt "${flag_lines}\n")  # for clang-tidy

# Makes bpf/NAME.bpf.c available to TARGET as <NAME.skel.h>.
function(perftally_embed_bpf target name)
  set(source ${PROJECT_SOURCE_DIR}/bpf/${name}.bpf.c)
  set(object ${PROJECT_BINARY_DIR}/bpf/${name}.bpf.o)
  set(linked ${PROJECT_BINARY_DIR}/bpf/${name}.o)
  set(skeleton ${BPF_SKELETON_DIR}/${name}.skel.h)
  add_custom_command(OUTPUT ${skeleton}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${BPF_SKELETON_DIR}
    COMMAND ${BPF_CLANG} ${BPF_FLAGS} -MD -MF ${object}.d -MT ${skeleton} -c ${source} -o ${object}
    # Linking drops DWARF and keeps BTF.
    COMMAND ${BPFTOOL} gen object ${linked} ${object}
    COMMAND ${BPFTOOL} gen skeleton ${linked} name ${name}_bpf > ${skeleton}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${skeleton}.new ${skeleton}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building BPF skeleton ${name}.skel.h"
    VERBATIM)
  target_sources(${target} PRIVATE ${skeleton})
  target_include_directories(${target} SYSTEM PRIVATE ${BPF_SKELETON_DIR})
endfunction()
