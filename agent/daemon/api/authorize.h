/* Who may ask: the checks that keep web pages out, tokens, and their revocation. */
#pragma once

#include "request.h"

bool authorize_open(struct api *api);
/* Refuses the request and returns false, or lets it in. A token is checked whenever there is one. */
bool authorize_request(struct request *request, bool needs_token);
