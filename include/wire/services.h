/* What the broker and the worker both know of the services that `run --unit` has taken over. */
#pragma once

/* Has a folder for each, which its session holds locked. One that nobody holds is still to be put back. */
#define TAKEN_SERVICES "/run/jetson-debug-units"
#define RESTORE_COMMAND "restore-units"
#define HOLD_NAME "jetson-debug-hold"
