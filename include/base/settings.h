/* Text of `key = value` lines: the form of the configuration and of token files. Keys are read in any case, with _ for
 * -. A value may be quoted. A # or ; at the start of a line, or a # after a space, starts a comment. */
#pragma once

/* Returns null to accept the setting, else what is wrong with it. */
typedef const char *(*setting_handler)(void *context, const char *key, const char *value);

/* Returns null, or an allocated message that starts with the number of the first bad line. */
char *settings_parse(const char *text, setting_handler handle, void *context);
/* 1, 0, or -1 when the text is neither a yes nor a no. */
int settings_boolean(const char *text);
