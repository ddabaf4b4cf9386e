/* The routes that are one job and one answer: proofs, inspections, uploads and libraries. */
#pragma once

#include "request.h"

void exchange_handle(struct request *request);

void exchange_begin_upload(struct request *request);
void exchange_take_upload(struct request *request, const char *data, size_t length);
void exchange_end_upload(struct request *request);

/* The request's body as its route's job wants it. When it is wrong, refuses the request and returns null. */
json_t *exchange_read_body(struct request *request);
