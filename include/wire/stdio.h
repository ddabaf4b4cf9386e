/* The stream of a session that runs a debugger or a program on the board: frames of the STDIO_ types, both ways. */
#pragma once

#define STDIO_PROTOCOL "jetson-debug-stdio"

/* Neither end sends more input or output than this before the other has acknowledged it. So each always reads the link,
 * and a signal never waits behind what nobody takes. */
enum { STDIO_WINDOW = 1 << 20, STDIO_MAX_FILE = 16 << 20 };
/* For a failure of our own. The other codes of `exec` are the program's. */
enum { EXIT_OF_EXEC = 125 };

/* In front of a path, it means the host's file. That is how gdb's scripts are named. */
#define HOST_PREFIX "/host:"
/* For the library that is preloaded into the board's gdb: the folder that has the worker's socket. */
#define REQUESTS_VARIABLE "JETSON_DEBUG_REQUESTS"
/* In that folder, where gdb looks for debug files. The library asks for one that is not there yet. */
#define DEBUG_FILES_FOLDER "/symbols"
/* That library also shows gdb our own version of this file of /proc/PID, once there is one. */
#define SHOWN_MAPPINGS "smaps"
