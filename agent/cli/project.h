/* The project that the current folder belongs to, and its file of options. That file may be a stranger's, so it can
 * name no command of the host, no variable of the host, and no file outside the project. */
#pragma once

#include "options.h"

#define PROJECT_FILE "jetson-debug.conf"

/* Sets options->project, and adds the file's options to those that were typed. 0, or -1 after saying why. */
int project_apply(struct options *options, bool takes_program);
