#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "auth/key.h"
#include "auth/token.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "commands.h"
#include "probe/account.h"

static int create_token(const struct options *options, const char *state, const char *user) {
    AUTO_ACCOUNT struct account account = {0};
    struct token token = {.allow_root = options->allow_root};
    if (!account_for_token(options->rootfs, user, &account))
        return fail("there is no user '%s'", user);
    token.uid = account.identity.uid;
    if (!is_word(account.name, "-_.@$\\") ||
        (size_t)snprintf(token.user, sizeof token.user, "%s", account.name) >= sizeof token.user)
        return fail("a token cannot hold the name '%s'", account.name);
    if (token.uid == 0 && !token.allow_root)
        return fail("%s is root, so its token is a root shell. Say so with --allow-root, or name another account",
                    user);
    if (geteuid() != 0 && (token.uid != geteuid() || token.allow_root))
        return fail("without root you can make a token only for yourself, and without --allow-root");
    snprintf(token.label, sizeof token.label, "%s", options->label ? options->label : "");
    snprintf(token.created, sizeof token.created, "%.20s", BRIEF(time_text(time(NULL))));

    AUTO_KEY gnutls_x509_privkey_t key = NULL;
    AUTO_FREE char *secret = NULL;
    int r = key_obtain(state, &key);
    if (r == 0)
        r = token_create(state, &token, &secret);
    if (r < 0)
        return fail("cannot write to %s: %s", state, strerror(-r));
    AUTO_FREE char *pin = key_pin(key);
    unsigned port = key_noted_port(state);
    if (options->json) {
        /* On one line, so that `pair` can tell it from sudo's prompt. */
        AUTO_JSON json_t *made = json_pack("{sssssssisssb}", "id", token.id, "token", secret, "pin", pin, "port",
                                           (int)port, "user", token.user, "allow_root", token.allow_root);
        json_dumpf(made, stdout, 0);
        putchar('\n');
    } else {
        printf("Id:     %s\nToken:  %s\nPin:    %s\nPort:   %u\n\nThis token is a shell as %s. It is not stored, and "
               "will not be shown again.\n",
               token.id, secret, pin, port, token.allow_root ? "root" : token.user);
    }
    return 0;
}

static int list_tokens(const struct options *options, const char *state) {
    AUTO_STRV struct strv ids = {0};
    int r = token_list(state, &ids);
    if (r < 0)
        return fail("cannot read the tokens in %s: %s", state, strerror(-r));
    AUTO_JSON json_t *rows = json_pack("[[sssss]]", "ID", "USER", "ROOT", "CREATED", "LABEL");
    AUTO_JSON json_t *list = json_pack("{s[]}", "tokens");
    STRV_FOREACH(id, ids) {
        struct token token = {0};
        r = token_load(state, *id, &token);
        json_array_append_new(rows,
                              json_pack("[sosoo]", *id, json_text(r ? NULL : token.user),
                                        r                  ? "-"
                                        : token.allow_root ? "yes"
                                                           : "no",
                                        json_text(r ? "damaged or unsafe, and not accepted; revoke it" : token.created),
                                        json_text(*token.label ? token.label : NULL)));
        json_array_append_new(json_object_get(list, "tokens"),
                              json_pack("{sssososbsosbso}", "id", *id, "user", json_text(r ? NULL : token.user), "uid",
                                        r ? json_null() : json_integer(token.uid), "allow_root", token.allow_root,
                                        "created", json_text(r ? NULL : token.created), "damaged", r != 0, "label",
                                        json_text(*token.label ? token.label : NULL)));
    }
    if (options->json)
        json_print(list);
    else if (ids.count)
        console_table(stdout, rows);
    else if (!options->state_dir && !path_exists(state))
        puts(
            "This machine has no agent, and so no tokens. Run this on the board. Here, 'jetson-debug boards' lists the "
            "boards that you have paired.");
    else
        puts("There are no tokens, so nobody can start a session.");
    return 0;
}

static int revoke_token(const char *state, const char *id) {
    int r = token_revoke(state, id);
    if (r == -ENOENT)
        return fail("there is no token with that id; 'jetson-debug token list' shows them");
    return r < 0 ? fail("cannot revoke the token: %s", strerror(-r))
                 : printf("Revoked %s. Its sessions end now.\n", id) < 0;
}

int command_token(const struct options *options) {
    const char *action = options->operands.items[0];
    const char *operand = options->operands.items[1];
    const char *state = options->state_dir ? options->state_dir : STATE_DIR;
    if (!(streq(action, "list") ? !operand : (streq(action, "create") || streq(action, "revoke")) && operand))
        return fail("usage: jetson-debug token create USER [--allow-root] | list | revoke ID");
    if (geteuid() != 0 && !options->state_dir)
        return fail("only root manages tokens; use sudo");
    if (streq(action, "create"))
        return create_token(options, state, operand);
    return operand ? revoke_token(state, operand) : list_tokens(options, state);
}
