/* A job that goes on without a host, and without the agent.
 *
 * The broker puts a spooler between the agent and the worker. That runs as the account, stands in for the host, and
 * keeps the output in the account's store. `resume` is another job, which reads it there.
 *
 * The spooler listens on an abstract socket, whose name the broker has made from the token's id. An agent that starts
 * connects to each, and gets the FRAME_REPLY again, with what the first agent had put into the request as "kept". */
#pragma once

#define SPOOL_TASK "spool"
/* The job's folder, among the trees. */
#define JOB_FOLDER "job-%s"
enum { WORKER_FD = 10, LISTENER_FD = 11 };

/* The start of the sockets' names for the agent with this folder of state. A token's id and a slash follow. */
char *detached_prefix(const char *state);
