/* The project that the current folder belongs to, and its file of options. That file may be a stranger's, so it can
 * name no command of the host, no variable of the host, and no file outside the project. */
#pragma once

#include "options.h"

#define PROJECT_FILE "jetson-debug.conf"

/* Sets options->project, and adds to what was typed those of the file's options that the command takes. 0, or -1 after
 * saying why. */
int project_apply(struct options *options, const char *allowed, bool takes_program);
