foreach(package libsystemd>=237 libmicrohttpd>=0.9.59 jansson>=2.11 gnutls>=3.5 libcurl>=7.58 libelf libacl liblz4
                libzstd>=1.3.3 libseccomp>=2.3)
    string(REGEX MATCH "^[a-z0-9]+" name ${package})
    pkg_check_modules(${name} REQUIRED ${package})
    include_directories(SYSTEM ${${name}_INCLUDE_DIRS})
endforeach()

# Just what the broker uses, since it runs as root: no HTTP, no JSON, no ELF.
add_library(core STATIC auth/token.c base/buffer.c base/digest.c base/file.c base/io.c base/log.c base/memory.c
    base/path.c base/saved.c base/settings.c base/spawn.c base/strv.c base/text.c base/version.c probe/account.c
    probe/board.c probe/gpu.c probe/permissions.c probe/process.c probe/tree.c rules/access.c wire/frame.c)
target_link_libraries(core ${gnutls_LDFLAGS} ${libacl_LDFLAGS})

add_library(common STATIC auth/key.c base/config.c base/json.c base/scratch.c base/self.c elf/core.c elf/exports.c
    elf/fatbin.c elf/image.c probe/container.c probe/cuda.c probe/debugger.c probe/facts.c probe/loader.c probe/program.c
    probe/proof.c probe/subject.c probe/system.c probe/tools.c probe/traits.c probe/trial.c report/explanation.c report/html.c
    report/json.c report/metrics.c report/text.c rsp/cuda.c rsp/dial.c rsp/libraries.c rsp/packet.c rsp/ranges.c
    rsp/registers.c rsp/symbols.c rsp/tracker.c rules/board.c rules/catalogue.c rules/container.c rules/cuda.c
    rules/cure.c rules/debugger.c rules/device_code.c rules/display.c rules/finding.c rules/flags.c rules/gpu.c
    rules/program.c rules/proof.c rules/scanner.c rules/signs.c rules/system.c rules/tools.c rules/wording.c
    wire/bundle.c wire/schema.c)
target_link_libraries(common core ${jansson_LDFLAGS} ${libelf_LDFLAGS} ${liblz4_LDFLAGS} ${CMAKE_DL_LIBS})

add_library(parcel STATIC parcel/chunks.c parcel/content.c parcel/entry.c parcel/parcel.c)
target_link_libraries(parcel common ${libzstd_LDFLAGS})

add_library(loop STATIC loop/channel.c loop/watch.c)
target_link_libraries(loop common ${libsystemd_LDFLAGS})

# Each program is its main.c and a library, which the unit tests link too.
add_library(cli STATIC cli/client/board.c cli/client/client.c cli/client/runner.c cli/client/tunnel.c
    cli/commands/cache.c cli/commands/check.c cli/commands/core.c cli/commands/entered.c cli/commands/exec.c
    cli/commands/explain.c cli/commands/files.c cli/commands/fix.c cli/commands/host_gdb.c cli/commands/host_session.c
    cli/commands/ide.c cli/commands/inspect.c cli/commands/launch_json.c cli/commands/local.c cli/commands/on_board.c
    cli/commands/pair.c cli/commands/processes.c cli/commands/relayed.c cli/commands/run.c cli/commands/sessions.c
    cli/commands/status.c cli/commands/token.c cli/console.c cli/options.c cli/project.c cli/relay/libraries.c
    cli/relay/pump.c cli/relay/relay.c cli/relay/rounds.c cli/relay/shortcuts.c cli/stdio/carrier.c cli/stdio/mi.c
    cli/stdio/sources.c cli/stdio/terminal.c cli/transfer/companions.c cli/transfer/download.c cli/transfer/exchange.c
    cli/transfer/index.c cli/transfer/landing.c cli/transfer/manifest.c cli/transfer/needs.c cli/transfer/reports.c cli/transfer/results.c
    cli/transfer/sysroot.c cli/transfer/tree.c cli/transfer/upload.c)
target_link_libraries(cli loop parcel ${libcurl_LDFLAGS})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS daemon/openapi.json)
file(READ daemon/openapi.json OPENAPI_BYTES HEX)
string(REGEX REPLACE "(..)" "0x\\1," OPENAPI_BYTES "${OPENAPI_BYTES}")
configure_file(daemon/openapi.c.in openapi.c)
add_library(daemon STATIC daemon/agent.c daemon/api/exchanges.c daemon/api/guard.c daemon/api/request.c
    daemon/api/routes.c daemon/api/sessions.c daemon/api/status.c daemon/jobs/job.c daemon/jobs/reports.c
    daemon/jobs/session.c daemon/net/address.c daemon/net/http.c daemon/net/peer.c daemon/net/tls.c
    daemon/net/transport.c ${CMAKE_CURRENT_BINARY_DIR}/openapi.c)
target_link_libraries(daemon loop ${libmicrohttpd_LDFLAGS})

# Ubuntu 18.04 has no pkg-config file for PAM.
add_library(broker STATIC broker/grant.c broker/login.c)
target_link_libraries(broker core pam)

file(GLOB_RECURSE WORKER_SOURCES worker/*.c)
list(FILTER WORKER_SOURCES EXCLUDE REGEX "/main.c$")
add_library(worker STATIC ${WORKER_SOURCES})
target_link_libraries(worker parcel ${libseccomp_LDFLAGS})

add_executable(jetson-debug cli/main.c)
target_link_libraries(jetson-debug cli)
add_executable(jetson-debug-agent daemon/main.c)
target_link_libraries(jetson-debug-agent daemon)
add_executable(jetson-debug-broker broker/main.c)
target_link_libraries(jetson-debug-broker broker)
add_executable(jetson-debug-worker worker/main.c)
target_link_libraries(jetson-debug-worker worker)

# These are loaded into NVIDIA's server and debugger, which have no sanitizer's runtime.
# They have no suffix, because dh_strip passes over any path that has debug/ and then .so.
add_library(server-guard MODULE guard/forks.c guard/hardware.c guard/registers.c guard/rights.c guard/steps.c
    guard/tmpdir.c)
add_library(source-shim MODULE sources/ctrl_c.c sources/shim.c)
# They must also load in a container whose glibc is 2.27, wherever they were built.
add_library(any-libdl SHARED guard/libdl.c)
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
install(TARGETS jetson-debug-broker jetson-debug-worker server-guard source-shim DESTINATION lib/jetson-debug)
