foreach(package libsystemd>=237 libmicrohttpd>=0.9.59 jansson>=2.11 gnutls>=3.5 libcurl>=7.58 libelf libdw libacl liblz4
                libzstd>=1.3.3 libseccomp>=2.3)
    string(REGEX MATCH "^[a-z0-9]+" name ${package})
    pkg_check_modules(${name} REQUIRED ${package})
    include_directories(SYSTEM ${${name}_INCLUDE_DIRS})
endforeach()

# library(NAME FOLDER...): all sources in and below the folders, but for main.c.
function(library name)
    foreach(folder ${ARGN})
        file(GLOB_RECURSE found RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.c)
        list(APPEND sources ${found})
    endforeach()
    list(FILTER sources EXCLUDE REGEX "/main.c$")
    add_library(${name} STATIC ${sources})
endfunction()

# The linker keeps only the functions that a program uses, and only the libraries that those need.
library(common auth base elf probe report rsp rules wire)
target_link_libraries(common ${gnutls_LDFLAGS} ${libacl_LDFLAGS} ${jansson_LDFLAGS} ${libdw_LDFLAGS} ${libelf_LDFLAGS}
                      ${liblz4_LDFLAGS} ${CMAKE_DL_LIBS})
library(archive archive)
target_link_libraries(archive common ${libzstd_LDFLAGS})
library(loop loop)
target_link_libraries(loop common ${libsystemd_LDFLAGS})

# Each program is its main.c and a library, which the unit tests link too.
library(cli cli)
target_link_libraries(cli loop archive ${libcurl_LDFLAGS})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS daemon/openapi.json)
file(READ daemon/openapi.json OPENAPI_BYTES HEX)
string(REGEX REPLACE "(..)" "0x\\1," OPENAPI_BYTES "${OPENAPI_BYTES}")
configure_file(daemon/openapi.c.in openapi.c)
library(daemon daemon)
target_sources(daemon PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/openapi.c)
target_link_libraries(daemon loop ${libmicrohttpd_LDFLAGS})

# Ubuntu 18.04 has no pkg-config file for PAM.
library(broker broker)
target_link_libraries(broker common pam)
library(enter enter)
target_link_libraries(enter common)

library(worker worker)
target_link_libraries(worker archive ${libseccomp_LDFLAGS} pthread)

library(journal journal)
target_link_libraries(journal common ${libsystemd_LDFLAGS})

add_executable(jetson-debug cli/main.c)
target_link_libraries(jetson-debug cli)
add_executable(jetson-debug-agent daemon/main.c)
target_link_libraries(jetson-debug-agent daemon)
add_executable(jetson-debug-broker broker/main.c)
target_link_libraries(jetson-debug-broker broker)
add_executable(jetson-debug-enter enter/main.c)
target_link_libraries(jetson-debug-enter enter)
add_executable(jetson-debug-journal journal/main.c)
target_link_libraries(jetson-debug-journal journal)
add_executable(jetson-debug-worker worker/main.c)
target_link_libraries(jetson-debug-worker worker)

# It runs in a service's sandbox.
add_executable(jetson-debug-hold hold/main.c)
target_compile_options(jetson-debug-hold PRIVATE -fno-sanitize=all)
set_target_properties(jetson-debug-hold PROPERTIES LINK_FLAGS -fno-sanitize=all)

# These are loaded into NVIDIA's server and debugger, which have no sanitizer's runtime.
# They have no suffix, because dh_strip passes over any path that has debug/ and then .so.
add_library(server-guard MODULE preload/server/forks.c preload/server/hardware.c preload/server/registers.c
    preload/server/rights.c preload/server/steps.c preload/server/tmpdir.c preload/threads.c)
add_library(source-shim MODULE preload/gdb/ctrl_c.c preload/gdb/sources.c preload/threads.c)
# They must also load in a container whose glibc is 2.27, wherever they were built.
add_library(any-libdl SHARED preload/libdl.c)
target_compile_options(any-libdl PRIVATE -fno-sanitize=all)
set_target_properties(any-libdl PROPERTIES NO_SONAME ON LINK_FLAGS -Wl,-soname,libdl.so.2)
foreach(name server-guard source-shim)
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    add_dependencies(${name} any-libdl)
    target_link_libraries(${name} ${CMAKE_CURRENT_BINARY_DIR}/libany-libdl.so)
    set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" SKIP_BUILD_RPATH ON
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

install(TARGETS jetson-debug jetson-debug-agent DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS jetson-debug-broker jetson-debug-enter jetson-debug-hold jetson-debug-journal jetson-debug-worker
                server-guard source-shim DESTINATION lib/jetson-debug)
