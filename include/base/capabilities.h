/* This process's capabilities, as masks. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "base/memory.h"

#define CAP(name) (UINT64_C(1) << CAP_##name)

uint64_t capabilities_permitted(void);
/* Those that are `handed_on` go to every program that we start. False, with errno set, on failure. */
bool capabilities_set(uint64_t permitted, uint64_t effective, uint64_t handed_on);
