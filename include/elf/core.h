/* A core file. */
#pragma once

/* Its EM_*, or 0 if it is no core. */
unsigned core_machine(int fd);

/* Before version 10, gdb lists in a core only those files whose bytes it has also dumped. A later gdb takes that list
 * for whole, finds no code, and shows wrong frames. This turns such a list into a note that no gdb reads. Returns 0 or
 * a negative errno, and writes only to a core that needs it. */
int core_mend(const char *path);
/* gdb writes the signal with which it stopped the process, which need not be the one that it died of. */
void core_set_signal(const char *path, int number);
