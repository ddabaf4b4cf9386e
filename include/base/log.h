/* Messages on standard error, one line each whatever they hold. Under systemd they carry their priority. */
#pragma once

#include <syslog.h>

#include "base/buffer.h"

void log_line(int priority, const char *format, ...) PRINTF(2);
/* From now on errors are also added to this, for a caller whose standard error nobody sees. Null ends that. */
void log_copy_errors(struct buffer *copy);

#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
/* Logs an error and has the value -1, for `return fail(...)`. */
#define fail(...) (log_error(__VA_ARGS__), -1)
