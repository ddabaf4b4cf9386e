/* The driver's end of its device. */
#pragma once

#include "../message.h"
#include "base/buffer.h"

/* Starts the device, unless it runs. It has the program's rights and sees the program's files. */
bool connection_open(void);
/* Waits for the answer, which replaces *call. Returns its result. data and answer may be null. */
int connection_call(struct call *call, const void *data, struct buffer *answer);
/* Does not wait, and takes no lock. */
void connection_signal(struct signal *signal);
/* A file in the driver's own folder. */
char *beside_driver(const char *name);
