/* The checks of a program's GPU code. */
#pragma once

#include "rules/rules.h"

void check_device_targets(const struct facts *facts, const struct program_facts *program, struct findings *findings);
void check_cuda_runtime(const struct facts *facts, const struct program_facts *program, struct findings *findings);
void check_device_debug(const struct program_facts *program, struct findings *findings);
