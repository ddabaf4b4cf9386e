/* The connection to one job: through the broker to a worker, or straight to a worker that only reads the board. A
 * worker runs as the token's account, so nothing that it sends is trusted. */
#pragma once

#include "channel.h"
#include "request.h"
#include "wire/frame.h"
#include "wire/job.h"

enum link_fault { LINK_SOUND, LINK_REVOKED, LINK_SILENT, LINK_NONSENSE };

struct link {
    LIST_ENTRY(link) entry;
    struct agent *agent;
    struct channel channel;
    struct token token;
    enum link_fault fault;
    struct watch deadline, soon;
};

/* Starts a job for the request's token. `notify` is called after each event, and may free the link. On failure these
 * refuse the request and return null. */
struct link *link_open(struct request *request, enum job_kind kind, const json_t *body, void (*notify)(void *),
                       void *owner);
struct link *link_open_status(struct request *request, void (*notify)(void *), void *owner);
void link_free(struct link *link);

void link_send(struct link *link, enum frame_type type, const char *data, size_t length);
/* False when no whole frame has come, or the link has a fault. */
bool link_take(struct link *link, struct frame *frame);
/* Faults the link if nothing else is done about it in time; with 0, never. */
void link_expect(struct link *link, int64_t milliseconds);
/* Faults the link, and notifies its owner soon. */
void link_interrupt(struct link *link, enum link_fault fault);
bool link_is_over(const struct link *link);

/* A frame's JSON object, or null. */
json_t *link_json(const struct frame *frame);
/* A copy of the checks in such an object that are well formed. */
json_t *link_checks(const json_t *message);
/* Refuses a request by what a job said in place of its reply, or with a null frame by how it ended. */
void link_refuse(const struct link *link, const struct frame *frame, struct request *request);
