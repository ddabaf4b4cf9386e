#include "authorize.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

static bool is_revoked(const char *state, const struct token *token) {
    struct token stored;
    int r = token_load(state, token->id, &stored);
    if (r != 0)
        return r != -EMFILE && r != -ENFILE;
    return !streq(stored.hash.hex, token->hash.hex) || stored.uid != token->uid ||
           stored.allow_root < token->allow_root;
}

static void on_change(void *owner) {
    struct api *api = owner;
    AUTO_BUFFER struct buffer events = {0};
    buffer_read(&events, api->token_changes);
    struct job *job = NULL;
    LIST_FOREACH(job, &api->jobs.all, entry)
        if (job->token.id[0] && is_revoked(api->jobs.setup->state, &job->token))
            job_fail(job, "unauthorized", "The token was revoked");
}

/* Harmless to repeat, and the folder may have been made anew. */
static bool watch_tokens(const struct api *api) {
    uint32_t events = IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;
    return inotify_add_watch(api->token_changes, BRIEF(token_folder(api->jobs.setup->state)), events) >= 0;
}

bool authorize_open(struct api *api) {
    api->token_changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    /* The detached jobs that we adopt have shown their tokens to another agent. */
    watch_tokens(api);
    return watch_fd(&api->token_watch, api->token_changes, EPOLLIN, on_change, api) >= 0;
}

/* A page on another site can make its own name lead here. It cannot do that with an address, or with our names. */
static bool is_our_host(const struct config *config, const char *header) {
    bool bracketed = header[0] == '[';
    AUTO_FREE char *name = xstrndup(header + bracketed, strcspn(header + bracketed, bracketed ? "]%" : ":"));
    struct in6_addr address;
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1)
        return true;
    if (has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, HOST_NAME_MAX);
    AUTO_STRV struct strv names = {0};
    STRV_ADD_ALL(&names, "localhost", own);
    strv_format(&names, "%.*s", (int)strcspn(own, "."), own);
    strv_format(&names, "%.*s.local", (int)strcspn(own, "."), own);
    strv_extend(&names, config->host_names.items);
    STRV_FOREACH(ours, names)
        if (strcasecmp(*ours, name) == 0)
            return true;
    return false;
}

static bool is_same_origin(const struct request *request, const char *origin, const char *host) {
    const char *rest = after_prefix(origin, request->peer->over_tls ? "https://" : "http://");
    return rest && host && strcasecmp(rest, host) == 0;
}

static void check_token(struct request *request, const char *authorization) {
    const char *secret = authorization && strncasecmp(authorization, "Bearer ", 7) == 0 ? authorization + 7 : NULL;
    if (!secret) {
        request_refuse(request, "unauthorized",
                       "This takes the header 'Authorization: Bearer TOKEN'. "
                       "'sudo jetson-debug token create USER' on the board makes a token");
        return;
    }
    secret += strspn(secret, " ");
    /* Watching comes first, so that no revocation falls between the two. */
    bool watched = watch_tokens(request->api);
    int r = strlen(secret) < TOKEN_TEXT_SIZE
                ? token_verify(request->api->jobs.setup->state, secret, &request->credentials.token)
                : -ENOENT;
    if (r == -ENOENT)
        request_refuse(request, "unauthorized", "The token is not known here; it may have been revoked");
    else if (r != 0)
        request_refuse(request, "unauthorized", "The token's file on the board cannot be used (%s); make a new token",
                       file_error(r));
    else if (!watched)
        request_refuse(request, "worker-failed", "Cannot watch for revoked tokens; raise fs.inotify.max_user_watches");
    else
        request->credentials.secret = secret;
}

bool authorize_request(struct request *request, bool needs_token) {
    const struct config *config = &request->api->jobs.setup->config;
    const char *host = request_header(request, "Host");
    const char *origin = request_header(request, "Origin");
    const char *authorization = request_header(request, "Authorization");
    bool local = address_is_loopback(&request->peer->address);
    if (host && !is_our_host(config, host))
        request_refuse(request, "forbidden",
                       "The Host header is not a name of this board. Use its address, or add the name to 'host-names' "
                       "in agent.conf");
    else if (origin && !is_same_origin(request, origin, host))
        request_refuse(request, "forbidden", "A web page from another site may not use the agent");
    else if ((needs_token || authorization) && !request->peer->over_tls && !local)
        request_refuse(request, "tls-required",
                       "From another host, a token goes over HTTPS only. If you sent one in clear, revoke it");
    else if (needs_token || authorization || (!local && !config->public_status))
        check_token(request, authorization);
    if (request->credentials.secret)
        peer_trust(request->peer);
    return !request->response;
}
