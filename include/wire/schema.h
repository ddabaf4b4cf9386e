/* The JSON bodies of the API's requests. The agent checks each before it calls the broker, and the worker again. */
#pragma once

#include "base/json.h"
#include "wire/job.h"

enum { MAX_BODY = 1 << 20, MAX_ARGUMENTS = 4096, MAX_LISTED_FILES = 4096, MAX_ARGUMENT_SIZE = 100000 };

/* Parses and checks a job's request. Returns null and sets *fault to an allocated reason when it is wrong. */
json_t *schema_read(enum job_kind kind, const char *data, size_t length, char **fault);
enum job_wish schema_wish(const json_t *request);
