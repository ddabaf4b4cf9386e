foreach(package libsystemd>=237 libmicrohttpd>=0.9.59 jansson>=2.11 gnutls>=3.5 libcurl>=7.58 libelf libacl liblz4)
    string(REGEX MATCH "^[a-z0-9]+" name ${package})
    pkg_check_modules(${name} REQUIRED ${package})
    include_directories(SYSTEM ${${name}_INCLUDE_DIRS})
endforeach()

# All that the broker may use: no HTTP, no JSON, no ELF.
add_library(core STATIC base/buffer.c base/config.c base/decoder.c base/digest.c base/file.c base/io.c base/log.c
    base/memory.c base/path.c base/scratch.c base/settings.c base/spawn.c base/strv.c base/text.c base/version.c
    auth/key.c auth/token.c wire/frame.c probe/account.c probe/board.c probe/gpu.c probe/permissions.c probe/process.c
    probe/tree.c rules/access.c)
target_link_libraries(core ${gnutls_LDFLAGS} ${libacl_LDFLAGS})

add_library(common STATIC base/json.c wire/bundle.c wire/schema.c rsp/libraries.c rsp/packet.c rsp/symbols.c
    rsp/cuda.c rsp/registers.c elf/exports.c rsp/tracker.c probe/cuda.c probe/debugger.c probe/facts.c probe/proof.c probe/subject.c probe/system.c
    probe/trial.c elf/fatbin.c elf/image.c elf/loader.c elf/program.c rules/board.c rules/catalogue.c rules/cuda.c
    rules/cure.c rules/debugger.c rules/device_code.c rules/display.c rules/finding.c rules/gpu.c rules/program.c
    rules/proof.c rules/signs.c rules/system.c rules/wording.c report/explanation.c report/html.c report/json.c
    report/metrics.c report/text.c)
target_link_libraries(common core ${jansson_LDFLAGS} ${libelf_LDFLAGS} ${liblz4_LDFLAGS} ${CMAKE_DL_LIBS})

add_executable(jetson-debug cli/board.c cli/cache.c cli/check.c cli/client.c cli/console.c cli/explain.c cli/fix.c
    cli/host_gdb.c cli/ide.c cli/inspect.c cli/local.c cli/main.c cli/options.c cli/pair.c cli/relay.c
    cli/relay_libraries.c cli/relay_symbols.c cli/run.c cli/session.c cli/sessions.c cli/status.c cli/sysroot.c
    cli/token.c cli/tunnel.c cli/upload.c)
target_link_libraries(jetson-debug common ${libcurl_LDFLAGS})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS daemon/openapi.json)
file(READ daemon/openapi.json OPENAPI_BYTES HEX)
string(REGEX REPLACE "(..)" "0x\\1," OPENAPI_BYTES "${OPENAPI_BYTES}")
configure_file(daemon/openapi.c.in openapi.c)
add_executable(jetson-debug-agent daemon/address.c daemon/agent.c daemon/channel.c daemon/debugger.c daemon/exchange.c
    daemon/guard.c daemon/http.c daemon/link.c daemon/main.c daemon/peer.c daemon/request.c daemon/routes.c
    daemon/session.c daemon/session_routes.c daemon/status.c daemon/tls.c daemon/watch.c
    ${CMAKE_CURRENT_BINARY_DIR}/openapi.c)
target_link_libraries(jetson-debug-agent common ${libsystemd_LDFLAGS} ${libmicrohttpd_LDFLAGS})

add_executable(jetson-debug-broker broker/grant.c broker/main.c)
target_link_libraries(jetson-debug-broker core)

add_executable(jetson-debug-worker worker/debug.c worker/job.c worker/keeper.c worker/launch.c worker/libraries.c
    worker/main.c worker/processes.c worker/target/backend.c worker/target/call.c worker/target/detach.c worker/target/driver.c worker/target/interrupt.c worker/target/ledger.c worker/target/remains.c worker/target/rights.c worker/target/talk.c worker/reports.c worker/stream.c worker/terminal.c
    worker/uploads.c)
target_link_libraries(jetson-debug-worker common)

install(TARGETS jetson-debug jetson-debug-agent DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS jetson-debug-broker jetson-debug-worker DESTINATION lib/jetson-debug)
