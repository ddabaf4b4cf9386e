/* An attach that takes root is made as the target's account, with a few capabilities. Those keep the account from
 * tracing the job. The functions here keep it from the job's files too, and do nothing in any other job.
 *
 *   CAP_SYS_PTRACE                 the worker, the board's gdb and the server
 *   CAP_DAC_READ_SEARCH            the worker and the board's gdb
 *   CAP_KILL, CAP_SYS_ADMIN        the worker; the second only for a watchdog
 *   CAP_DAC_OVERRIDE, CAP_CHOWN    the worker, for a moment. The server has the first for an undumpable target */
#pragma once

#include "base/scratch.h"

#define ATTACH_CAPABILITIES (CAP(SYS_PTRACE) | CAP(DAC_READ_SEARCH) | CAP(DAC_OVERRIDE) | CAP(CHOWN) | CAP(KILL))

/* First of all, in a job that has those. */
bool rights_settle(void);
/* Puts the last two into effect until the end of the scope. False in any other job. */
bool rights_raise(void);
void rights_lower(const bool *raised);
#define RAISED CLEANUP(rights_lower) bool
/* For the server's process, before its exec. Takes the target's struct process. */
bool rights_of_server(const void *target);
/* The same for a second server, which has only a hidden folder to work in. */
bool rights_of_rescuer(const void *unused);

/* As scratch_make() and scratch_remove(), for a folder inside one of root's. */
int hidden_scratch_make(struct scratch *scratch);
void hidden_scratch_remove(struct scratch *scratch);
