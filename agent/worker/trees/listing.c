#include "listing.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "record.h"
#include "wire/tree.h"

enum { MAX_DEPTH = 256 };

struct lister {
    struct record record;
    char *name_in_tree; /* of the listed path; null outside a tree */
    struct buffer entries;
    size_t count;
};

static void find_tree(struct lister *lister, const char *real) {
    for (const char *at = real; at && (at = strstr(at, "/root/")); at++) {
        AUTO_FREE char *tree = xstrndup(real, (size_t)(at - real));
        if (access(UNDER(tree, RECORD_NAME), F_OK) == 0) {
            lister->record = record_read(tree);
            lister->name_in_tree = xstrdup(at + strlen("/root/"));
            return;
        }
    }
}

static void add_gone(struct buffer *out, const char *name, const char *reason) {
    AUTO_ENTRY struct entry gone = entry_make(ENTRY_GONE, name, reason);
    entry_add(out, &gone);
}

static char *describe_file(const struct lister *lister, const struct entry *known, bool unchanged, const char *path) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int fd = lister->name_in_tree && !unchanged ? file_open(path, NULL) : -1;
    if (unchanged)
        buffer_add_char(&text, LISTED_UNCHANGED);
    if (known && record_is_fetched(known))
        buffer_add_char(&text, LISTED_FETCHED);
    if (fd >= 0 && file_has_writer(fd))
        buffer_add_char(&text, LISTED_OPEN);
    return xformat("%s:%s", buffer_text(&text), known ? known->stamp : "");
}

static void add_entry(struct lister *lister, const char *path, const char *name, const struct stat *status) {
    AUTO_FREE char *whole_name = !lister->name_in_tree ? NULL
                                 : *name               ? path_under(lister->name_in_tree, name)
                                                       : xstrdup(lister->name_in_tree);
    const struct entry *known = whole_name ? entries_find(&lister->record.entries, whole_name) : NULL;
    enum copy_state state = known ? record_examine(known, path, false) : COPY_WRITTEN;
    if (*name && state != COPY_WRITTEN && !record_is_fetched(known))
        return;
    AUTO_FREE char *detail =
        S_ISREG(status->st_mode) ? describe_file(lister, known, state != COPY_WRITTEN, path) : path_of_symlink(path);
    AUTO_ENTRY struct entry entry = entry_of(name, status, detail ? detail : "");
    entry_add(&lister->entries, &entry);
    lister->count++;
}

/* The board's own repository would wreck the host's, and its compiled Python is of no use there. */
static bool is_left_out(const char *name) {
    return streq(name, ".git") || streq(name, "__pycache__");
}

static void add_all(struct lister *lister, const char *path, const char *name, unsigned depth) {
    struct stat status;
    AUTO_STRV struct strv children = {0};
    int r = lstat(path, &status) < 0   ? -errno
            : !S_ISDIR(status.st_mode) ? 0
            : depth > MAX_DEPTH        ? -ELOOP
                                       : folder_list(path, &children);
    bool is_special = r == 0 && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode);
    if (r == 0 && !is_special)
        add_entry(lister, path, name, &status);
    else if (!*name || (r < 0 && r != -ENOENT))
        add_gone(&lister->entries, name, file_error(is_special ? -EINVAL : r));
    for (size_t i = 0; i < children.count && lister->count <= MAX_ENTRIES_IN_TREE; i++) {
        AUTO_FREE char *child_name = *name ? path_under(name, children.items[i]) : xstrdup(children.items[i]);
        if (!is_left_out(children.items[i]))
            add_all(lister, UNDER(path, children.items[i]), child_name, depth + 1);
    }
}

void listing_add(struct buffer *out, const char *path) {
    struct lister lister = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *too_many =
        xformat("It has more than %d entries. Fetch its parts one by one, or pack it", MAX_ENTRIES_IN_TREE);
    int error = real ? 0 : -errno;
    find_tree(&lister, real);
    AUTO_ENTRY struct entry place = entry_make(ENTRY_SAME, lister.name_in_tree ? lister.name_in_tree : "", "");
    entry_add(out, &place);
    if (real)
        add_all(&lister, real, "", 0);
    if (!real || lister.count > MAX_ENTRIES_IN_TREE)
        add_gone(out, "", real ? too_many : file_error(error));
    else
        buffer_add(out, lister.entries.data, lister.entries.length);
    record_free(&lister.record);
    buffer_free(&lister.entries);
    free(lister.name_in_tree);
}
