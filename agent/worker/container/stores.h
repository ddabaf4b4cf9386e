/* The containers' stores, which lie on the board and outlast their containers. This is for root. A container can fill
 * its store with anything, so whatever reads one is first shut into it, as the owner of the files. */
#pragma once

#include "wire/container.h"
#include "worker/worker.h"

/* Those of containers that are over lose what hosts had sent. Returns an exit code. */
int stores_sweep(void);
/* For good: shuts this process into the store of the request's container, which is not running. False after a refusal.
 */
bool stores_enter(struct worker *worker);

typedef json_t *(*store_visitor)(struct worker *worker, const void *context);
/* Has a child call the visitor in each store of the request's container, or with none named, of all. Joins the arrays
 * of their answers, and adds the "container" to each row. Null after a refusal. */
json_t *stores_survey(struct worker *worker, store_visitor visit, const void *context);
