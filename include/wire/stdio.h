/* The stream of a session that runs a debugger or a program on the board: frames of the STDIO_ types, both ways. */
#pragma once

#include <stdbool.h>
#include <string.h>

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
/* That library also shows gdb our own version of this file of /proc/PID, once there is one. */
#define SHOWN_MAPPINGS "smaps"

static inline bool is_source_name(const char *path) {
    static const char endings[] = ".c.cc.cp.cpp.cxx.c++.C.cu.cuh.h.hh.hp.hpp.hxx.h++.H.inl.inc.ipp.tpp.tcc.txx.ixx.cppm"
                                  ".ptx.s.S.asm.f.for.f90.F.F90.cuf.rs.go.zig.pyx.pxd.pxi.";
    const char *ending = strrchr(path, '.');
    for (const char *at = endings; ending && ending[1] && (at = strstr(at, ending)); at++)
        if (at[strlen(ending)] == '.' && !strchr(ending, '/'))
            return true;
    return false;
}
