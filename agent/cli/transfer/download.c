#include "download.h"

#include <errno.h>

#include "archive/content.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "exchange.h"

/* One request. */
struct download_round {
    struct download *download;
    bool second;
    VEC(struct download_file *) asked;
    size_t written, answered;
    uint64_t signatures, announced, received;
    struct entry entry;
    struct incoming incoming;
    struct progress progress;
};

static const char *basis_of(const struct download_file *file) {
    return file->basis ? file->basis : file->copy;
}

static int add_request(void *context, struct buffer *plain) {
    struct download_round *round = context;
    if (round->written == round->asked.count)
        return 0;
    const struct download_file *file = round->asked.items[round->written++];
    AUTO_ENTRY struct entry wanted = entry_make(ENTRY_FILE, file->path, "");
    struct stat status;
    replace(&wanted.stamp, xstrdup(file->stamp ? file->stamp : ""));
    wanted.size =
        !round->second && lstat(basis_of(file), &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    entry_add(plain, &wanted);
    size_t before = plain->length;
    if (round->second && round->signatures < MAX_SIGNATURES)
        signature_add(plain, basis_of(file));
    round->signatures += plain->length - before;
    return 1;
}

/* Deals with round->entry. */
static bool take_entry(struct download_round *round) {
    struct download *download = round->download;
    if (round->answered == round->asked.count ||
        (round->announced += round->entry.size * (round->entry.kind == ENTRY_FILE)) > download->limit)
        return false;
    struct download_file *file = round->asked.items[round->answered++];
    file->changed |= round->entry.kind == ENTRY_CHANGED;
    if (round->entry.kind == ENTRY_FILE) {
        int r = download->prepare(download->context, file, &round->entry);
        incoming_begin(&round->incoming, r < 0 ? NULL : file->copy, &round->entry, basis_of(file));
        round->incoming.error = r < 0 ? r : round->incoming.error;
    } else if (round->entry.kind != ENTRY_CHANGED) {
        file->done = true;
        download->finish(download->context, file, &round->entry, 0, NULL);
    }
    return true;
}

static void choose_place(struct download_round *round, const struct frame *seal) {
    const struct download *download = round->download;
    AUTO_FREE char *sha256 = xstrndup(seal->data, seal->length);
    char *path = download->place(download->context, round->asked.items[round->answered - 1], &round->entry, sha256);
    if (path)
        replace(&round->incoming.draft.path, path);
    else
        round->incoming.error = -ECANCELED;
}

static bool take_answer(void *context, const struct frame *frame) {
    struct download_round *round = context;
    const struct incoming *incoming = &round->incoming;
    if (!incoming->active)
        return entry_read(frame, &round->entry) && take_entry(round);
    if ((frame->type == ARCHIVE_SEAL || frame->type == ARCHIVE_LOOSE) && round->download->place && !incoming->error)
        choose_place(round, frame);
    if ((round->asked.items[round->answered - 1]->done = incoming_take(&round->incoming, frame)))
        round->download->finish(round->download->context, round->asked.items[round->answered - 1], &round->entry,
                                incoming->error, incoming->error ? NULL : &incoming->digest);
    double of_this = incoming->active ? (double)incoming->left / (double)(round->entry.size + 1) : 0;
    progress_draw(&round->progress, ((double)round->answered - of_this) / (double)round->asked.count,
                  round->announced - incoming->left);
    return (round->received += frame->length) <= 2 * round->announced + 1024 * round->answered;
}

static char *route(pid_t pid, bool as_root) {
    return xformat(pid ? "/downloads?pid=%d" : as_root ? "/downloads?privilege=root" : "/downloads", pid);
}

static int take_turn(struct download *download, bool second) {
    struct download_round round = {.download = download, .second = second, .progress = progress_begin(download->label)};
    AUTO_FREE char *path = route(download->pid, download->as_root);
    VEC_FOREACH(file, download->files)
        if (!file->done && (!second || file->changed))
            *VEC_ADD(round.asked) = file;
    int r = round.asked.count ? exchange_run(download->client, &(struct exchange){"POST", path, add_request,
                                                                                  take_answer, &round, &round.progress})
                              : 0;
    incoming_drop(&round.incoming);
    entry_free(&round.entry);
    free(round.asked.items);
    return r < 0 && download->client->must_repeat ? take_turn(download, second) : r;
}

int download_run(struct download *download) {
    int r = take_turn(download, false) < 0 ? -1 : take_turn(download, true);
    VEC_FOREACH(file, download->files)
        free(file->copy);
    free(download->files.items);
    return r;
}

struct tally {
    mode_t mask;
    size_t arrived;
    bool failed;
};

static int make_way(void *context, const struct download_file *file, struct entry *entry) {
    entry->mode &= ((const struct tally *)context)->mask;
    return folder_make(FOLDER_OF(file->copy), 0755);
}

static void count(void *context, const struct download_file *file, const struct entry *entry, int error,
                  const struct digest *digest) {
    struct tally *tally = context;
    tally->arrived += digest != NULL;
    tally->failed |= !digest && fail("cannot fetch %s: %s", file->copy, error ? file_error(error) : entry->detail);
}

int download_all(struct download download, mode_t mask) {
    struct tally tally = {mask};
    download.context = &tally;
    download.prepare = make_way;
    download.finish = count;
    if (download_run(&download) < 0 || tally.failed)
        return -1;
    return tally.arrived == download.files.count
               ? 0
               : fail("%s did not send %s", download.client->board.name, download.label);
}

struct inquiry {
    const char *path;
    struct listing *listing;
};

static int add_folder(void *context, struct buffer *plain) {
    AUTO_ENTRY struct entry wanted = entry_make(ENTRY_FOLDER, ((struct inquiry *)context)->path, "");
    entry_add(plain, &wanted);
    return 0;
}

static bool take_listed(void *context, const struct frame *frame) {
    struct listing *listing = ((struct inquiry *)context)->listing;
    struct entry entry = {0};
    if (listing->entries.count > (size_t)2 * MAX_ENTRIES_IN_TREE || !entry_read(frame, &entry))
        return false;
    if (!listing->name_in_tree) {
        listing->name_in_tree = TAKE(entry.name);
        entry_free(&entry);
        return !*listing->name_in_tree || path_is_plain(listing->name_in_tree);
    }
    *VEC_ADD(listing->entries) = entry;
    return listing->entries.count == 1 ? !*entry.name : path_is_plain(entry.name);
}

/* With many runs at once, the board may have no room for another job just now. */
int download_list(struct client *client, const char *path, bool as_root, struct listing *listing) {
    enum { TRIES = 100, PAUSE_MS = 100 };
    AUTO_FREE char *address = route(0, as_root);
    struct inquiry inquiry = {path, listing};
    struct exchange exchange = {"POST", address, add_folder, take_listed, &inquiry, .expected = "too-many"};
    for (int tries = 1; exchange_run(client, &exchange) < 0; tries++) {
        if (!client->refused_as_expected && !client->must_repeat)
            return -1;
        listing_free(listing);
        exchange.expected = tries < TRIES ? exchange.expected : NULL;
        loop_await(-1, now_ms() + PAUSE_MS);
    }
    entries_sort(&listing->entries);
    return listing->entries.count ? 0 : fail("%s did not list %s", client->board.name, path);
}

void listing_free(struct listing *listing) {
    free(listing->name_in_tree);
    entries_free(&listing->entries);
    *listing = (struct listing){0};
}
