/* Facts in, findings out. Nothing here does I/O. */
#pragma once

#include "probe/facts.h"
#include "probe/program.h"
#include "probe/proof.h"
#include "rules/finding.h"

/* Every check of the board. */
void rules_board(const struct facts *facts, struct findings *findings);
void rules_program(const struct facts *facts, const struct program_facts *program, struct findings *findings);
/* Adds program.libraries, for one library that a log has named. */
void rules_library(const struct facts *facts, const struct library_facts *library, struct findings *findings);
/* Which package has a library, as far as we know; or null. */
char *rules_package_of(const char *library, struct version toolkit);
/* Adds the proof's checks, and lets a stop in a kernel overrule the predictions that said it could not happen. */
void rules_proof(const struct facts *facts, const struct proof_facts *proof, struct findings *findings);
/* Two numbers in `host` are compared with the server's release, three with its protocol. */
void rules_host_version(struct version host, struct version release, struct version protocol,
                        struct findings *findings);

/* 1, 0, or -1 when it is not known. */
int rules_watchdog(const struct facts *facts);
/* Whether the GPU takes one debug session at a time. */
bool rules_single_session(const struct facts *facts);

/* The parts of rules_board(). */
void rules_identity(const struct facts *facts, struct findings *findings);
void rules_container(const struct facts *facts, struct findings *findings);
void rules_gpu(const struct facts *facts, struct findings *findings);
void rules_display(const struct facts *facts, struct findings *findings);
void rules_driver(const struct facts *facts, struct findings *findings);
void rules_cuda(const struct facts *facts, struct findings *findings);
void rules_debugger(const struct facts *facts, struct findings *findings);
void rules_crashes(const struct facts *facts, struct findings *findings);
void rules_system(const struct facts *facts, struct findings *findings);
/* After rules_gpu(). */
void rules_tools(const struct facts *facts, struct findings *findings);
/* After the checks of the GPU, CUDA and the debugger. What the board itself lacks, no flag of a container can cure. */
void rules_blame_board(const struct facts *facts, struct findings *findings);
/* STATE_SKIP when a tool is not installed, STATE_WARN when it will be refused. */
enum state rules_tool_state(const struct facts *facts, const struct findings *findings, const struct tool *tool);
/* What to do when it is not installed. */
char *rules_tool_advice(const struct facts *facts, const struct tool *tool);
