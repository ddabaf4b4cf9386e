/* A host's frames, as the worker takes them for a child that has exited, so that none becomes a signal. */
#include <fcntl.h>

#include "fuzz.h"
#include "worker/session/child.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct loop loop = {0};
    struct stdio stdio;
    stdio_init(&stdio, &loop);
    stdio_join(&stdio);
    stdio.child = 1;
    stdio.exit_code = 0;
    stdio.input = open("/dev/null", O_WRONLY | O_CLOEXEC);
    stdio.requests.request = xstrdup(ASK_BUILD);
    buffer_add(&stdio.from_host, data, size);
    loop.parts[0].calls->advance(&stdio);
    /* All that it may send is acknowledgements. */
    require(stdio.typed.length <= size && loop.to_agent.length <= 4 * size + 2 * FRAME_HEADER && !stdio.unacknowledged);
    gdb_requests_dismiss(&stdio.requests);
    closep(&stdio.input);
    FREE_ALL(stdio.from_host.block, stdio.to_host.block, stdio.typed.block, loop.to_agent.block);
    return 0;
}
