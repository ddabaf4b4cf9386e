/* Hardware breakpoints and watchpoints stay in a thread's debug registers until it next runs, even after gdb has
 * removed them. Were the server to die, the thread would run into one and be killed. So they are switched off in a
 * thread that stands still, and on again before the server needs them. */
#pragma once

#include <sys/types.h>

#pragma GCC visibility push(hidden)
/* Call before each of the server's requests to an attached process. */
void hardware_note(long request, pid_t thread, long address, long data);
void hardware_switch_off(void);
/* The thread has ended, or has a new program. */
void hardware_forget(pid_t thread);
#pragma GCC visibility pop
