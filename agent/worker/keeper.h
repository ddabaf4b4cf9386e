/* A worker is two processes, so that when either is killed the other is left to clear up. */
#pragma once

#include "cleanup.h"

/* Forks. The child returns, to do the job, and gets SIGTERM when it must end. The parent never returns. */
struct cleanup *keeper_start(void);
/* Blocks the signals that end a job, and SIGCHLD, and returns a signalfd for them. */
int keeper_signals(void);
/* Reads that descriptor. True when the job must end. */
bool keeper_told_to_end(int signals);
