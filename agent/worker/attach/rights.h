/* The server's rights in an attach that takes root. The debugger's back end runs inside the target, and can open only
 * FIFOs of the target's account; cuda-gdb hands its own over, but cuda-gdbserver does not. So the server runs as that
 * account, with no more of root's rights than tracing takes. */
#pragma once

#include "probe/process.h"

/* For the server's process, before its exec. Takes a struct process. */
bool rights_of_target(const void *target);
