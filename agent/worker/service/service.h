/* A service as systemd has it, and the settings under which it can be debugged from its start. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"
#include "probe/gpu.h"

struct service {
    char *name;             /* in full */
    struct strv properties; /* as NAME=VALUE */
    /* These are as its files have them. systemd shows the first in another form, and the second only while it runs. */
    struct strv commands; /* ExecStart */
    char *watchdog;       /* WatchdogSec; may be null */
};

/* Returns null, or why the service cannot be debugged from its start. */
char *service_read(const char *name, struct service *service);
/* Never null. */
const char *service_get(const struct service *service, const char *property);
/* Applies the text of a unit file or a drop-in. */
void service_parse(const char *text, struct service *service);
/* The path by which the service starts the program that a build of this name is to replace, or null. */
char *service_installed(const struct service *service, const char *name);

struct service_changes {
    const char *hold;   /* the path of our program that stops it */
    const char *wanted; /* the name of the program to debug, or null */
    const char *build;  /* to stand in the place of `installed`, or null */
    const char *installed;
    const char *libraries; /* the folder that has the build's, or null */
};
/* Writes the drop-in. */
void service_override(const struct service *service, const struct service_changes *changes, struct buffer *text);
/* Adds to it what the debugger's back end needs and the sandbox forbids, and says in `told` what that is. */
void service_relax(const struct service *service, const struct gpu_facts *gpu, struct buffer *text, struct strv *told);
