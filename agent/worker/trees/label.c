#include "label.h"

#include <time.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"

enum { FORMAT_VERSION = 2 };

json_t *label_read(const char *tree) {
    AUTO_JSON json_t *label = NULL;
    json_read_file(UNDER(tree, LABEL_NAME), 65536, &label);
    return json_is_object(label) ? TAKE(label) : json_object();
}

/* Without fsync(), which would wait for the files that have just come. */
int label_write(const char *tree, const json_t *label) {
    AUTO_FREE char *text = json_dumps(label, 0);
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = draft_open(&draft, UNDER(tree, LABEL_NAME), 0600);
    if (r == 0)
        r = write_all(draft.fd, text, strlen(text));
    return r < 0 ? r : draft_commit(&draft);
}

void label_renew(json_t *label, const char *owner) {
    json_object_set_new(label, "version", json_integer(FORMAT_VERSION));
    json_object_set_new(label, "used", json_integer(time(NULL)));
    json_set_text(label, "owner", owner);
    json_object_del(label, "run");
}

bool label_is_old(const json_t *label) {
    return json_get_number(label, "version") == 1;
}
