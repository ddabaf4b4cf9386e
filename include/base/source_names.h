/* Tells source files by their endings. It is also used by a library that has nothing but the C library. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool is_source_name(const char *path) {
    static const char endings[] = ".c.cc.cp.cpp.cxx.c++.C.cu.cuh.h.hh.hp.hpp.hxx.h++.H.inl.inc.ipp.tpp.tcc.txx.ixx.cppm"
                                  ".ptx.s.S.asm.f.for.f90.F.F90.cuf.rs.go.zig.pyx.pxd.pxi.";
    const char *ending = strrchr(path, '.');
    for (const char *at = endings; ending && ending[1] && (at = strstr(at, ending)); at++)
        if (at[strlen(ending)] == '.' && !strchr(ending, '/'))
            return true;
    return false;
}
