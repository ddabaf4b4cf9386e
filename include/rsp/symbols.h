/* gdb's answers to qSymbol. Names and addresses stay in hex, as on the wire; an empty address means "not found". */
#pragma once

#include "base/strv.h"

enum { MAX_SYMBOLS = 512 };

struct symbols {
    struct strv names, addresses;
};

bool symbols_is_name(const char *text);
/* Null when the table has no answer for the name. */
const char *symbols_get(const struct symbols *symbols, const char *name);
/* Stores an answer in gdb's form, "ADDRESS:NAME". False when it has another form, or the table is full. */
bool symbols_put(struct symbols *symbols, const char *answer);
/* The answers, joined by commas; and the reverse. */
char *symbols_format(const struct symbols *symbols);
void symbols_parse(struct symbols *symbols, const char *text);
void symbols_free(struct symbols *symbols);
