/* What those who share a board are told of each other's sessions. */
#include "base/text.h"
#include "session.h"

char *session_holder(const struct session *session) {
    const struct token *token = &session->token;
    return xformat("%s%s%s%s from %s, since %s", token->label, *token->label ? " (" : "", token->user,
                   *token->label ? ")" : "", json_get_text_or(session->document, "from", "?"),
                   json_get_text_or(session->document, "started", "now"));
}

static json_t *as_seen_by(const struct session *session, const struct token *token) {
    json_t *seen = json_object();
    if (token->allow_root || token->uid == session->token.uid)
        json_object_update(seen, session->document);
    FOREACH_IN(key, strv_of("id state user label from started debugger debugs detached link_lost", " "))
        json_object_set(seen, key, json_object_get(session->document, key));
    json_object_set_new(seen, "own", json_boolean(session_is_of(session, token)));
    return seen;
}

json_t *sessions_list(const struct sessions *sessions, const struct token *token, bool of_all) {
    json_t *list = json_array();
    const struct session *session = NULL;
    TAILQ_FOREACH(session, &sessions->all, entry)
        if (of_all ? session->state != SESSION_STARTING && session->state != SESSION_ENDED
                   : session_is_of(session, token))
            json_array_append_new(list, as_seen_by(session, token));
    return list;
}
