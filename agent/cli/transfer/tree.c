#include "tree.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "exchange.h"
#include "parcel/content.h"

/* A file that the board lacks. */
struct lack {
    const struct entry *entry;
    struct buffer signature;
};
typedef VEC(struct lack) lack_list;

struct round {
    struct tree *tree;
    const entry_list *entries;
    lack_list to_send, still_lacking;
    size_t listed, sent;
    uint64_t bytes, bytes_sent, signatures;
    struct outgoing outgoing;
    struct progress progress;
    json_t *note;
    char *failure;
};

static void lacks_free(lack_list *lacks) {
    VEC_FOREACH(lack, *lacks)
        buffer_free(&lack->signature);
    free(lacks->items);
    *lacks = (lack_list){0};
}

static void begin_file(struct round *round, const struct lack *lack, struct buffer *plain) {
    const struct entry *entry = lack->entry;
    AUTO_FREE char *path = streq(entry->name, TREE_INPUT) ? xstrdup(round->tree->input) : xformat("/%s", entry->name);
    int fd = file_open(path, NULL);
    if (fd < 0 && fd != -ENOENT && !round->failure)
        round->failure = xformat("cannot read %s: %s. Leave it out with --exclude", path, file_error(fd));
    if (fd < 0)
        return;
    round->progress.label = basename(entry->name);
    round->bytes_sent += entry->size;
    signature_read(&round->outgoing.signature, lack->signature.data, lack->signature.length);
    outgoing_begin(&round->outgoing, fd, entry, plain);
}

static int add_request(void *context, struct buffer *plain) {
    struct round *round = context;
    if (round->listed < round->entries->count) {
        entry_add(plain, &round->entries->items[round->listed++]);
    } else if (round->listed == round->entries->count) {
        AUTO_JSON json_t *note =
            json_pack("{sosb}", "program", json_text(round->tree->program), "hold", round->tree->hold);
        parcel_add_note(plain, note);
        round->listed++;
    } else if (round->outgoing.hash) {
        uint64_t done = round->bytes_sent - round->outgoing.left;
        progress_draw(&round->progress, (double)done / (double)(round->bytes + 1), done);
        outgoing_step(&round->outgoing, plain);
    } else if (round->sent < round->to_send.count) {
        begin_file(round, &round->to_send.items[round->sent++], plain);
    } else {
        return 0;
    }
    return 1;
}

/* The board can ask only for what we listed. */
static bool take_answer(void *context, const struct frame *frame) {
    struct round *round = context;
    lack_list *lacks = &round->still_lacking;
    AUTO_ENTRY struct entry named = {0};
    if (frame->type == PARCEL_NOTE && !round->note)
        return (round->note = json_loadb(frame->data, frame->length, 0, NULL)) != NULL;
    if (frame->type == PARCEL_SIGNATURE && lacks->count) {
        buffer_add(&lacks->items[lacks->count - 1].signature, frame->data, frame->length);
        return (round->signatures += frame->length) < 2 * (uint64_t)MAX_SIGNATURES;
    }
    const struct entry *entry = entry_read(frame, &named) ? entries_find(round->entries, named.name) : NULL;
    if (!entry || entry->kind != ENTRY_FILE || lacks->count == round->entries->count)
        return false;
    VEC_ADD(*lacks)->entry = entry;
    return true;
}

static void tell_of_kept(const struct round *round) {
    AUTO_STRV struct strv names = {0};
    json_get_texts(round->note, "kept", &names);
    AUTO_FREE char *list = strv_join(&names, ", /");
    if (names.count)
        log_warning("a program on the board had written /%.1000s. That was in the way, and is now in %s/kept", list,
                    round->tree->path);
}

/* Sends the list and the files that were lacking, and replaces those by the ones that still are. */
static int take_turn(struct tree *tree, struct client *client, const entry_list *entries, lack_list *lacks) {
    AUTO_FREE char *path =
        xformat(tree->pid ? "/trees/%s?run=%s&pid=%d" : "/trees/%s?run=%s", tree->name, tree->run, tree->pid);
    struct round round = {.tree = tree, .entries = entries, .to_send = *lacks, .progress = progress_begin("Files")};
    VEC_FOREACH(lack, *lacks)
        round.bytes += lack->entry->size;
    int r = exchange_run(client, &(struct exchange){"PUT", path, add_request, take_answer, &round, &round.progress});
    if (r == 0 && !after_prefix(json_get_text(round.note, "path"), "/"))
        r = fail("%s answered the upload with nonsense. Install the same release on the host and the board",
                 client->board.name);
    if (r == 0) {
        replace(&tree->path, xstrdup(json_get_text(round.note, "path")));
        tell_of_kept(&round);
    }
    if (r == 0 && round.failure)
        r = fail("%s", round.failure);
    lacks_free(lacks);
    *lacks = round.still_lacking;
    outgoing_drop(&round.outgoing);
    json_decref(round.note);
    free(round.failure);
    return r;
}

int tree_send(struct tree *tree, struct client *client, const entry_list *sorted, char **changed) {
    CLEANUP(lacks_free) lack_list lacks = {0};
    int r = take_turn(tree, client, sorted, &lacks);
    if (r == 0 && lacks.count)
        r = take_turn(tree, client, sorted, &lacks);
    if (r == 0 && lacks.count)
        replace(changed, xformat("/%s", lacks.items[0].entry->name));
    return r < 0 ? r : lacks.count > 0;
}

void tree_free(struct tree *tree) {
    free(tree->name);
    free(tree->run);
    free(tree->path);
}
