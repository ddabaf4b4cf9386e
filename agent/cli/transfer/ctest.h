/* What ctest gives a test without saying so on its command line: its variables, and the files around it. */
#pragma once

#include "manifest.h"

struct ctest {
    char *source, *build;  /* physical paths; both are null unless ctest has started us for a CMake build */
    struct strv variables; /* the test's own, as NAME=VALUE */
};

void ctest_find(const struct options *options, const char *program, struct ctest *ctest);
/* Adds what the test may open. `code` has the program and its libraries. 0, or -1 after saying why. */
int ctest_add_data(const struct ctest *ctest, const struct strv *code, struct manifest *manifest);
void ctest_free(struct ctest *ctest);
