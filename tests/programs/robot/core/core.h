#pragma once

int core_edition(void);
void core_store(int *place, int value);
