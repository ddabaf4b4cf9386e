/* The libraries that the worker preloads into the server and into the board's gdb, and what it tells the first. */
#pragma once

#define GUARD_NAME "server-guard"
#define SHIM_NAME "source-shim"

/* Is set in an attach: the TMPDIR of the process, in which the server must meet the driver. It is empty for CPU code
 * alone. The server's own TMPDIR is an empty folder that only its account can enter. */
#define GUARD_ATTACH_VARIABLE "JETSON_DEBUG_TARGET_TMPDIR"

/* Between packets: a thread's id in hex, a colon, the start of its registers as in a G packet, and a semicolon. */
#define GUARD_REGISTERS "jd.registers:"
enum { GUARD_REGISTERS_TEXT = 2 * 544 };

/* Is set for a gdb that is to attach to a process of the session's own. */
#define SHIM_ATTACH_VARIABLE "JETSON_DEBUG_MAY_ATTACH"
