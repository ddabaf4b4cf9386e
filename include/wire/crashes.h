/* The journal has every account's records, so a program of its own reads it. For a job, the broker starts that beside
 * the worker, and it answers one request with what the token may see. As a service, it tells the prober the counts. */
#pragma once

#define JOURNAL_NAME "jetson-debug-journal"
#define COUNTS_SOCKET "/run/jetson-debug-counts.socket"
#define CORES_FOLDER "/var/lib/systemd/coredump"
/* The worker's end. It sends a FRAME_REQUEST, and gets JSON. For one crash that has a "record" if systemd-coredump made
 * one: the core's "file", the "seconds" of the crash, and the process's "maps" and "mounts" as /proc had them. */
enum { JOURNAL_FD = 10 };
#define CAUSE_NAMES "signal", "gpu-fault", "out-of-memory", "watchdog", "exit"
enum cause_of_death { BY_SIGNAL, BY_GPU_FAULT, BY_MEMORY, BY_WATCHDOG, BY_EXIT, CAUSES };
