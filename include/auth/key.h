/* The board's TLS key, in STATE/tls. Hosts pin it, so it is kept twice: one damaged file does not change it. */
#pragma once

#include <gnutls/x509.h>

#include "base/memory.h"

DEFINE_CLEANUP(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit)
#define AUTO_KEY CLEANUP(gnutls_x509_privkey_deinitp)

/* Loads the key, and makes one if no sound copy exists. It logs what it repairs. Returns 0 or a negative errno. */
int key_obtain(const char *state, gnutls_x509_privkey_t *key);
/* In curl's form, "sha256//BASE64". */
char *key_pin(gnutls_x509_privkey_t key);

/* The port on which the key is served. The agent notes it for `token create`. */
void key_note_port(const char *state, unsigned port);
unsigned key_noted_port(const char *state);
