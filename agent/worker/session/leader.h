/* The first process of a session on a terminal. When that exits, the kernel hangs up on the terminal's foreground,
 * where a `tee` may still be writing the program's last lines. So the program does not lead; a shell's would not
 * either. */
#pragma once

/* Forks if standard input is our terminal. The child returns, and the parent ends as it does. */
void leader_fork(void);
/* For a leader that is about to exit. Puts a process that nobody needs in the foreground. */
void leader_step_down(void);
