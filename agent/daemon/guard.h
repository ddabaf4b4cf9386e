/* Who may ask: the checks that keep web pages out, tokens, and their revocation. */
#pragma once

#include "request.h"

struct guard *guard_new(struct agent *agent);
void guard_free(struct guard *guard);
/* Refuses the request and returns false, or lets it in. A token is checked whenever there is one. */
bool guard_admit(struct request *request, bool needs_token);
