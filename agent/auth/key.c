#include "auth/key.h"

#include <errno.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/ports.h"
#include "base/text.h"

/* PEM readers pass over text before the first marker. */
#define HEADER "jetson-debug key, version 1\n"

static int load(const char *path, gnutls_x509_privkey_t *key) {
    AUTO_FREE char *text = NULL;
    int r = file_read_text(path, 16384, &text);
    if (!text)
        return r == -EFBIG || r == -EINVAL || r == 0 ? -EBADMSG : r;
    AUTO_KEY gnutls_x509_privkey_t loaded = NULL;
    gnutls_datum_t pem = {(unsigned char *)text, (unsigned)strlen(text)};
    if (gnutls_x509_privkey_init(&loaded) < 0 || gnutls_x509_privkey_import(loaded, &pem, GNUTLS_X509_FMT_PEM) < 0 ||
        gnutls_x509_privkey_verify_params(loaded) < 0)
        return -EBADMSG;
    if (!*key)
        *key = TAKE(loaded);
    return 0;
}

static int store(const char *path, gnutls_x509_privkey_t key) {
    char pem[4096] = HEADER;
    size_t size = sizeof pem - strlen(HEADER);
    if (gnutls_x509_privkey_export(key, GNUTLS_X509_FMT_PEM, pem + strlen(HEADER), &size) < 0)
        return -EIO;
    return file_write(path, 0600, pem);
}

int key_obtain(const char *state, gnutls_x509_privkey_t *key) {
    AUTO_FREE char *folder = path_under(state, "tls");
    AUTO_STRV struct strv copies = {0};
    AUTO_KEY gnutls_x509_privkey_t found = NULL;
    int r = folder_make(folder, 0700);
    AUTO_CLOSE int lock = r < 0 ? r : folder_lock(folder, LOCK_EX);
    if (lock < 0)
        return lock;
    /* `token create` comes here as root, and the folder is the agent's. */
    struct stat owner;
    if (fstat(lock, &owner) < 0)
        return -errno;
    ACTING acting = act_as_owner(&owner);

    int results[2];
    for (size_t i = 0; i < COUNT(results); i++) {
        strv_format(&copies, "%s/%s", folder, i ? "key.spare.pem" : "key.pem");
        results[i] = load(copies.items[i], &found);
        if (results[i] < 0 && results[i] != -ENOENT && results[i] != -EBADMSG)
            return results[i];
    }
    bool fresh = !found;
    if (fresh &&
        (gnutls_x509_privkey_init(&found) < 0 ||
         gnutls_x509_privkey_generate(found, GNUTLS_PK_EC, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) < 0))
        return -EIO;
    for (size_t i = 0; i < COUNT(results); i++) {
        if (results[i] == -EBADMSG && rename(copies.items[i], PATH("%s.damaged", copies.items[i])) == 0)
            log_warning("%s was damaged; %s", copies.items[i],
                        fresh ? "there is a new key, so hosts must pair again" : "it is restored from its twin");
        r = results[i] < 0 ? store(copies.items[i], found) : 0;
        if (r < 0 && fresh && i == 0)
            return r;
    }
    *key = TAKE(found);
    return 0;
}

char *key_pin(gnutls_x509_privkey_t key) {
    unsigned char hash[32];
    gnutls_datum_t pem = {0};
    /* This id is the hash of the public key's DER, as a pin is. */
    if (gnutls_x509_privkey_get_key_id(key, GNUTLS_KEYID_USE_SHA256, hash, &(size_t){sizeof hash}) < 0 ||
        gnutls_pem_base64_encode2("", &(gnutls_datum_t){hash, sizeof hash}, &pem) < 0)
        abort();
    /* GnuTLS 3.5 has base64 only inside PEM markers, and later ones leave the markers out for an empty label. */
    const char *text = (const char *)pem.data;
    char *pin = xformat("sha256//%.44s", text[0] == '-' ? strchr(text, '\n') + 1 : text);
    gnutls_free(pem.data);
    return pin;
}

unsigned key_noted_port(const char *state) {
    AUTO_FREE char *text = NULL;
    uint64_t port = HTTPS_PORT;
    if (file_read_text(UNDER(state, "tls/port"), 16, &text) == 0)
        parse_number(trim(text), 65535, &port);
    return (unsigned)port;
}

void key_note_port(const char *state, unsigned port) {
    AUTO_FREE char *text = xformat("%u\n", port);
    if (key_noted_port(state) != port)
        file_write(UNDER(state, "tls/port"), 0644, text);
}
