#include "auth/token.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"

char *token_folder(const char *state) {
    return path_under(state, "tokens");
}

static bool is_id(const char *id) {
    return strspn(id, "0123456789abcdef") == TOKEN_ID_LENGTH && !id[TOKEN_ID_LENGTH];
}

static char *token_path(const char *state, const char *id) {
    return xformat("%s/tokens/%s", state, id);
}

int token_create(const char *state, struct token *token, char **secret) {
    AUTO_FREE char *text = xformat("jd_%s", BRIEF(random_hex(32)));
    token->hash = digest_of(text, strlen(text));
    snprintf(token->id, sizeof token->id, "%.*s", TOKEN_ID_LENGTH, token->hash.hex);
    AUTO_FREE char *content = xformat(
        "version = 2\nuser = %s\nuid = %u\nallow-root = %s\ncreated = %s\nlabel = \"%s\"\nsha256 = %s\n", token->user,
        token->uid, token->allow_root ? "yes" : "no", token->created, token->label, token->hash.hex);
    /* The folder is setgid, which gives each file to the agent's group. */
    int r = folder_make(BRIEF(token_folder(state)), 02750);
    if (r == 0)
        r = file_write(BRIEF(token_path(state, token->id)), 0640, content);
    if (r == 0)
        *secret = TAKE(text);
    return r;
}

enum field { VERSION, USER, UID, ALLOW_ROOT, CREATED, SHA256, LABEL, FIELDS };

/* Longer than any good value. */
typedef char field_text[sizeof(struct token)];

static const char *read_field(void *context, const char *key, const char *value) {
    static const char *const keys[FIELDS] = {"version", "user", "uid", "allow-root", "created", "sha256", "label"};
    field_text *values = context;
    for (enum field i = 0; i < FIELDS; i++)
        if (streq(key, keys[i]) && !values[i][0] && snprintf(values[i], sizeof values[i], "%s", value) >= (i != LABEL))
            return NULL;
    return "bad";
}

#define COPIED(field, value) (*(value) && (size_t)snprintf(field, sizeof(field), "%s", value) < sizeof(field))

static int require_trusted(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return -errno;
    return (status.st_uid == 0 || status.st_uid == geteuid()) && !(status.st_mode & 022) ? 0 : -EPERM;
}

int token_load(const char *state, const char *id, struct token *token) {
    AUTO_FREE char *path = token_path(state, id);
    char text[4096] = "";
    int r = is_id(id) ? require_trusted(path) : -ENOENT;
    if (r < 0 || (r = require_trusted(BRIEF(token_folder(state)))) < 0)
        return r;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return -errno;
    field_text values[FIELDS] = {0};
    uint64_t uid = 0;
    AUTO_FREE char *fault = settings_parse(text, read_field, values);
    bool good = !fault && is_one_of(values[VERSION], "1 2") && parse_number(values[UID], UINT32_MAX - 1, &uid) &&
                settings_boolean(values[ALLOW_ROOT]) >= 0 && is_digest(values[SHA256]) &&
                after_prefix(values[SHA256], id);
    *token = (struct token){.uid = (uid_t)uid, .allow_root = good && settings_boolean(values[ALLOW_ROOT]) > 0};
    return good && COPIED(token->id, id) && COPIED(token->user, values[USER]) &&
                   COPIED(token->created, values[CREATED]) &&
                   (!*values[LABEL] || COPIED(token->label, values[LABEL])) && COPIED(token->hash.hex, values[SHA256])
               ? 0
               : -EBADMSG;
}

int token_verify(const char *state, const char *secret, struct token *token) {
    struct digest hash = digest_of(secret, strlen(secret));
    AUTO_FREE char *id = xstrndup(hash.hex, TOKEN_ID_LENGTH);
    struct token stored;
    int r = token_load(state, id, &stored);
    if (r != 0)
        return r;
    if (gnutls_memcmp(stored.hash.hex, hash.hex, sizeof hash.hex) != 0)
        return -ENOENT;
    *token = stored;
    return 0;
}

int token_revoke(const char *state, const char *id) {
    if (!is_id(id))
        return -ENOENT;
    if (unlink(BRIEF(token_path(state, id))) < 0)
        return -errno;
    /* A revoked token must not come back after a power cut. */
    AUTO_DIR DIR *folder = opendir(BRIEF(token_folder(state)));
    return folder && fsync(dirfd(folder)) == 0 ? 0 : -errno;
}

int token_list(const char *state, struct strv *ids) {
    AUTO_STRV struct strv names = {0};
    int r = folder_list(BRIEF(token_folder(state)), &names);
    STRV_FOREACH(name, names)
        if (is_id(*name))
            strv_add(ids, *name);
    return r == -ENOENT ? 0 : r;
}
