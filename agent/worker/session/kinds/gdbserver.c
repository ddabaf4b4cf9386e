/* A session whose stream leads to cuda-gdbserver, for a debugger on the host. */
#include "base/io.h"
#include "worker/session/ending.h"
#include "worker/session/folder.h"
#include "worker/session/server.h"

static bool launch(struct session_job *job) {
    const char *terminal = job->link.terminal.path;
    const char *input = job->asked->input ? job->asked->input : job->asked->interactive ? terminal : "/dev/null";
    struct buffer *pending = &job->loop.to_agent;
    if (!session_open_terminal(&job->link.terminal) || !session_make_folder(job) ||
        !session_describe_launch(job, &(struct launch_files){{input, terminal, terminal}}) || !server_launch(job))
        return false;
    /* The agent takes the output only before the reply, and the stream's data only after it. */
    if (write_all(AGENT_FD, pending->data, pending->length) == 0)
        buffer_clear(pending);
    return true;
}

static bool prepare(struct session_job *job) {
    job->loop.from_client = &job->link.from_gdb.in;
    return server_prepare(job) && (job->target || launch(job));
}

const struct session_kind gdbserver_session = {
    .needs = server_needs, .prepare = prepare, .start = server_attach, .stop = ending_stop_debugged};
