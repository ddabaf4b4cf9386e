/* SHA-256, as lower-case hex. */
#pragma once

#include <stddef.h>

/* It is loaded at the first use. A process that is about to lose sight of the system's files calls digest_load(). */
#define DIGEST_LIBRARY "libgnutls.so.30"
void digest_load(void);

struct digest {
    char hex[65];
};

struct digest digest_of(const void *data, size_t length);
void *digest_begin(void);
void digest_add(void *hash, const void *data, size_t length);
struct digest digest_end(void *hash);
/* 0, or a negative errno as file_open() gives. */
int digest_file(const char *path, struct digest *digest);
/* Whether text, which may be null, has the form of a digest. */
int is_digest(const char *text);
/* Random bytes as allocated hex. */
char *random_hex(size_t bytes);
