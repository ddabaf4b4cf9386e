/* Whole files and folders. Functions that return int give a negative errno on failure. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/strv.h"

/* Opens a regular file to read. Anything else gives -EISDIR or -EINVAL and is not opened: a FIFO would hang, and a
 * device could wake. The status may be null. */
int file_open(const char *path, struct stat *wanted);
/* Whether a process has the file open or mapped for writing. False where the kernel does not tell, as of another's. */
bool file_has_writer(int fd);
/* -EFBIG past the limit. */
int file_read(const char *path, size_t limit, struct buffer *content);
/* The same bytes as a string, for a file of ours or the kernel's. For one that a person saved, see base/saved.h. */
int file_read_text(const char *path, size_t limit, char **text);
/* The same, for a caller that takes a failure as null. The limit is 256 MiB. */
char *file_text(const char *path);
/* strerror() for these functions' results, in words that fit them. */
const char *file_error(int error);

/* A file that gets its name only when it is whole. Dropping it, or dying, leaves the earlier file alone. */
struct draft {
    int fd;
    char *path;
    char *temporary;
};
#define DRAFT_NONE \
    { .fd = -1 }
int draft_open(struct draft *draft, const char *path, mode_t mode);
int draft_commit(struct draft *draft);
void draft_drop(struct draft *draft);
#define AUTO_DRAFT CLEANUP(draft_drop)
/* Replaces a file atomically and durably. */
int file_write(const char *path, mode_t mode, const char *text);

/* mkdir -p. The mode is that of the last folder, whatever the umask. */
int folder_make(const char *path, mode_t mode);
/* The names in a folder, sorted. */
int folder_list(const char *path, struct strv *names);
/* The same, where a folder that cannot be read may as well be empty. */
struct strv folder_names(const char *path);
/* The same as whole paths. */
struct strv folder_paths(const char *path);
/* rm -rf. It follows no link. */
void folder_remove(const char *path);
/* Opens a folder and takes flock() on it. Returns the descriptor that holds the lock. */
int folder_lock(const char *path, int operation);

/* For root at work in a folder that someone else can change: until the end of the scope, files are reached with that
 * owner's rights, so that no link or moved folder can turn root against another file. For others it does nothing. */
bool act_as_owner(const struct stat *folder);
void act_as_self(const bool *acting);
#define ACTING CLEANUP(act_as_self) bool
