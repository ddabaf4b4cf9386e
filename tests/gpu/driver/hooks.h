/* The driver's side of the debugger: the variables that cuda-gdb writes, and the functions that it calls. */
#pragma once

#define EXPORT __attribute__((visibility("default")))

/* Call once the device is there, and before the first context. */
void hooks_start(void);
