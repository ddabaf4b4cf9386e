/* The one owner of everything in the daemon. */
#pragma once

#include "setup.h"

/* Completes the setup, and serves until SIGTERM or SIGINT. Returns the exit code. */
int agent_run(struct setup *setup);
