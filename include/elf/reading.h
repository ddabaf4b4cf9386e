/* libelf, for those that read an ELF file themselves. */
#pragma once

#include <gelf.h>

#include "base/memory.h"

DEFINE_CLEANUP(Elf *, elf_end)
