/* Stops a service, starts it under our settings, and puts it back. All that this sets lies in /run. It takes root.
 * Functions that return char * give null, or why they failed. */
#pragma once

#include "base/strv.h"

/* Makes the service's folder, and locks it for as long as this process lives. */
char *takeover_claim(const char *unit, char **folder);
/* Copies files to where a sandbox can run them, and gives that folder. */
char *takeover_add_files(const char *folder, const struct strv *paths, char **copies);
/* Stops it, and gives it the settings. */
char *takeover_prepare(const char *unit, const char *folder, const char *drop_in);
/* It does not wait for the start. */
char *takeover_start(const char *unit);

/* Puts back each service that no session holds any more. Returns the exit code. */
int takeovers_undo(void);
