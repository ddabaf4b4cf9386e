#include "tree.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "archive/content.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "exchange.h"
#include "wire/tree.h"

enum { LOOK_MS = 5, NOTICE_MS = 3000, BUSY_MS = 200 };

/* A file that the board lacks. */
struct lack {
    const struct entry *entry;
    struct buffer signature;
};
typedef VEC(struct lack) lack_list;

/* What the board's answer leaves for the next request. */
struct debts {
    lack_list lacks;
    entry_list gone;
};

struct tree_round {
    struct tree *tree;
    const char *purpose;
    const struct manifest *judge; /* of other runs' entries, if they are asked for */
    const entry_list *entries;
    struct debts owed, still_owed;
    size_t listed, sent, others;
    uint64_t bytes, bytes_sent, signatures;
    struct outgoing outgoing;
    struct progress progress;
    json_t *note;
    char *failure;
};

struct tree tree_make(const struct options *options) {
    return (struct tree){.options = options, .run = random_hex(8)};
}

void tree_free(struct tree *tree) {
    tree_unlock(tree);
    FREE_ALL(tree->run, tree->path);
}

static char *name_of(const struct tree *tree, const char *owner) {
    AUTO_FREE char *both = xformat("%s:%s", owner, tree->options->project);
    return xstrndup(digest_of(both, strlen(both)).hex, 24);
}

void tree_unlock(struct tree *tree) {
    if (tree->locked && tree->lock >= 0)
        closep(&tree->lock);
    tree->locked = TREE_UNLOCKED;
}

/* False if it had to wait. Where no lock can be had, the board still keeps the runs apart. */
static bool take_lock(struct tree *tree, const struct client *client, bool exclusive) {
    AUTO_FREE char *cache = xdg_folder("XDG_CACHE_HOME", ".cache");
    AUTO_FREE char *folder = xformat("%s/locks/%s", cache, BRIEF(name_of(tree, BRIEF(board_owner(&client->board)))));
    int64_t notice_at = isatty(STDERR_FILENO) ? now_ms() + NOTICE_MS : NO_DEADLINE;
    bool at_once = true;
    tree_unlock(tree);
    folder_make(folder, 0700);
    while ((tree->lock = folder_lock(folder, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB)) == -EWOULDBLOCK) {
        if (now_ms() >= notice_at) {
            log_info("waiting for another command to finish moving this project's files");
            notice_at = NO_DEADLINE;
        }
        at_once = false;
        loop_await(-1, now_ms() + LOOK_MS);
    }
    tree->locked = exclusive ? TREE_EXCLUSIVE : TREE_SHARED;
    return at_once;
}

void tree_lock(struct tree *tree, const struct client *client, bool exclusive) {
    if (tree->locked < (exclusive ? TREE_EXCLUSIVE : TREE_SHARED))
        take_lock(tree, client, exclusive);
}

static void debts_free(struct debts *debts) {
    VEC_FOREACH(lack, debts->lacks)
        buffer_free(&lack->signature);
    free(debts->lacks.items);
    entries_free(&debts->gone);
    *debts = (struct debts){0};
}

static void begin_file(struct tree_round *round, const struct lack *lack, struct buffer *plain) {
    const struct entry *entry = lack->entry;
    AUTO_FREE char *path =
        streq(entry->name, round->tree->input_name) ? xstrdup(round->tree->input) : xformat("/%s", entry->name);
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

static void add_note(const struct tree_round *round, struct buffer *plain) {
    const struct tree *tree = round->tree;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    AUTO_JSON json_t *note =
        json_pack("{sssosososbsbsb}", "purpose", round->purpose, "program", json_text(tree->program), "project",
                  json_text(tree->options->project), "host", json_text(host), "marked",
                  tree->options->project_is_marked, "hold", tree->hold, "others", round->judge != NULL);
    frame_add_json(plain, ARCHIVE_NOTE, note);
}

static int add_request(void *context, struct buffer *plain) {
    struct tree_round *round = context;
    if (round->listed < round->entries->count) {
        entry_add(plain, &round->entries->items[round->listed++]);
    } else if (round->listed == round->entries->count) {
        VEC_FOREACH(gone, round->owed.gone)
            entry_add(plain, gone);
        add_note(round, plain);
        round->listed++;
    } else if (round->outgoing.hash) {
        uint64_t done = round->bytes_sent - round->outgoing.left;
        progress_draw(&round->progress, (double)done / (double)(round->bytes + 1), done);
        outgoing_step(&round->outgoing, plain);
    } else if (round->sent < round->owed.lacks.count) {
        begin_file(round, &round->owed.lacks.items[round->sent++], plain);
    } else {
        return 0;
    }
    return 1;
}

/* Many runs' entries can come to more than one run's limit. What is left over waits for the next run. */
static bool take_other(struct tree_round *round, const struct frame *frame) {
    AUTO_ENTRY struct entry other = {0};
    if (!round->judge || !entry_read(frame, &other) || ++round->others > (size_t)100 * MAX_ENTRIES_IN_TREE)
        return false;
    const char *verdict =
        round->still_owed.gone.count < MAX_ENTRIES_IN_TREE ? manifest_judge(round->judge, &other) : NULL;
    if (verdict) {
        struct entry *gone = VEC_ADD(round->still_owed.gone);
        *gone = entry_make(ENTRY_GONE, other.name, verdict);
        replace(&gone->stamp, TAKE(other.stamp));
    }
    return true;
}

/* The board can ask only for what we listed. */
static bool take_answer(void *context, const struct frame *frame) {
    struct tree_round *round = context;
    lack_list *lacks = &round->still_owed.lacks;
    AUTO_ENTRY struct entry named = {0};
    if (round->note)
        return take_other(round, frame);
    if (frame->type == ARCHIVE_NOTE)
        return (round->note = json_loadb(frame->data, frame->length, 0, NULL)) != NULL;
    if (frame->type == ARCHIVE_SIGNATURE && lacks->count) {
        buffer_add(&lacks->items[lacks->count - 1].signature, frame->data, frame->length);
        return (round->signatures += frame->length) < 2 * (uint64_t)MAX_SIGNATURES;
    }
    const struct entry *entry = entry_read(frame, &named) ? entries_find(round->entries, named.name) : NULL;
    if (!entry || entry->kind != ENTRY_FILE || lacks->count == round->entries->count)
        return false;
    VEC_ADD(*lacks)->entry = entry;
    return true;
}

static char *names_in(const json_t *note, const char *key) {
    AUTO_STRV struct strv names = {0};
    json_get_texts(note, key, &names);
    return names.count ? strv_join(&names, ", /") : NULL;
}

static void tell_of_programs_files(const struct tree_round *round) {
    AUTO_FREE char *kept = names_in(round->note, "kept");
    AUTO_FREE char *differing = round->judge && isatty(STDERR_FILENO) ? names_in(round->note, "differing") : NULL;
    if (kept)
        log_warning("a program on the board had written /%.1000s. That was in the way, and is now in %s/kept", kept,
                    round->tree->path);
    if (differing)
        log_info("an earlier run changed /%.1000s on the board, and this run sees that. 'jetson-debug files fetch "
                 "PATH' brings "
                 "it here; after 'touch PATH' the host's is sent again",
                 differing);
}

/* Sends the list and what is owed, and replaces that by what still is. */
static int take_turn(struct tree_round round, struct client *client, struct debts *debts) {
    struct tree *tree = round.tree;
    AUTO_FREE char *owner = board_owner(&client->board);
    AUTO_FREE char *path = xformat(tree->pid ? "/trees/%s?run=%s&owner=%s&pid=%d" : "/trees/%s?run=%s&owner=%s",
                                   BRIEF(name_of(tree, owner)), tree->run, owner, tree->pid);
    round.owed = *debts;
    round.progress = progress_begin("Files");
    VEC_FOREACH(lack, debts->lacks)
        round.bytes += lack->entry->size;
    int r = exchange_run(client,
                         &(struct exchange){"PUT", path, add_request, take_answer, &round, &round.progress, "busy"});
    const char *place = json_get_text(round.note, "path");
    if (r == 0 && (place ? place[0] != '/' : streq(round.purpose, "send")))
        r = fail("%s answered the upload with nonsense. Install the same release on the host and the board",
                 client->board.name);
    if (r == 0) {
        replace(&tree->path, xstrdup(place));
        tell_of_programs_files(&round);
    }
    if (r == 0 && round.failure)
        r = fail("%s", round.failure);
    debts_free(debts);
    *debts = round.still_owed;
    outgoing_drop(&round.outgoing);
    json_decref(round.note);
    free(round.failure);
    if (r == 0 || !(client->refused_as_expected || client->must_repeat))
        return r;
    /* The run that we wait for may need the lock to end. */
    tree_unlock(tree);
    loop_await(-1, now_ms() + BUSY_MS);
    return TREE_AGAIN;
}

int tree_send(struct tree *tree, struct client *client, const struct manifest *manifest, const entry_list *sorted,
              char **changed) {
    CLEANUP(debts_free) struct debts debts = {0};
    struct tree_round round = {.tree = tree, .purpose = "send", .judge = manifest, .entries = sorted};
    int r = take_turn(round, client, &debts);
    if (r != 0 || (!debts.lacks.count && !debts.gone.count))
        return r;
    if (tree->locked != TREE_EXCLUSIVE && !take_lock(tree, client, true))
        return TREE_AGAIN;
    round.judge = NULL;
    if ((r = take_turn(round, client, &debts)) != 0 || !debts.lacks.count)
        return r;
    replace(changed, xformat("/%s", debts.lacks.items[0].entry->name));
    return TREE_CHANGED;
}

static int tell(struct tree *tree, struct client *client, const char *purpose, const entry_list *entries) {
    CLEANUP(debts_free) struct debts debts = {0};
    int r = TREE_AGAIN;
    while (r == TREE_AGAIN)
        r = take_turn((struct tree_round){.tree = tree, .purpose = purpose, .entries = entries}, client, &debts);
    return r;
}

int tree_look(struct tree *tree, struct client *client) {
    return tell(tree, client, "look", &(entry_list){0});
}

int tree_report_fetched(struct tree *tree, struct client *client, const entry_list *sorted) {
    return tell(tree, client, "fetched", sorted);
}
