/* Tokens. Each is one file, STATE/tokens/ID, so that a damaged one costs no other. The file holds the token's hash,
 * and the id is the start of that hash. Functions that return int give 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "base/digest.h"
#include "base/strv.h"

enum { TOKEN_ID_LENGTH = 12, TOKEN_TEXT_SIZE = 80 };

struct token {
    char id[TOKEN_ID_LENGTH + 1];
    struct digest hash;
    char user[64];
    uid_t uid;
    bool allow_root;
    char created[24];
    char label[64]; /* whose it is; may be empty */
};

/* Fills in the id and hash of a token whose other fields are set, stores it, and gives the secret. */
int token_create(const char *state, struct token *token, char **secret);
/* -ENOENT when there is none, -EBADMSG when it is damaged, -EPERM when someone else could have written it. */
int token_load(const char *state, const char *id, struct token *token);
/* The same, by the secret. The comparison takes constant time. */
int token_verify(const char *state, const char *secret, struct token *token);
int token_revoke(const char *state, const char *id);
int token_list(const char *state, struct strv *ids);
char *token_folder(const char *state);
