/* /status, / and /metrics. A child makes each report, so that no slow file or hung server can block the loop. */
#pragma once

#include "request.h"

void status_serve(struct request *request);
void status_free(struct agent *agent);
