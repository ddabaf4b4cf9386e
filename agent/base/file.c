#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

static int require_regular(const struct stat *status) {
    return S_ISREG(status->st_mode) ? 0 : S_ISDIR(status->st_mode) ? -EISDIR : -EINVAL;
}

int file_open(const char *path, struct stat *wanted) {
    struct stat *status = wanted ? wanted : &(struct stat){0};
    int r = stat(path, status) < 0 ? -errno : require_regular(status);
    if (r < 0)
        return r;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    r = fd < 0 || fstat(fd, status) < 0 ? -errno : require_regular(status);
    return r < 0 ? r : take_fd(&fd);
}

bool file_has_writer(int fd) {
    /* A writer that comes during the lease makes the kernel signal us, and the usual SIGIO would kill. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

int file_read(const char *path, size_t limit, struct buffer *content) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    if (fd < 0)
        return fd;
    for (;;) {
        ssize_t count = buffer_read(content, fd);
        if (count <= 0)
            return (int)count;
        if (content->length > limit)
            return -EFBIG;
    }
}

int file_read_text(const char *path, size_t limit, char **text) {
    AUTO_BUFFER struct buffer content = {0};
    int r = file_read(path, limit, &content);
    if (r == 0)
        *text = xstrdup(buffer_text(&content));
    return r;
}

char *file_text(const char *path) {
    char *text = NULL;
    file_read_text(path, 256 << 20, &text);
    return text;
}

const char *file_error(int error) {
    return error == -EINVAL    ? "Not a regular file"
           : error == -ESTALE  ? "It changed while it was read"
           : error == -EBADMSG ? "Garbled content"
                               : strerror(-error);
}

static char *temporary_name(const char *folder, const char *ending) {
    return xformat("%s/.draft-%d-%s", folder, getpid(), ending);
}

int draft_open(struct draft *draft, const char *path, mode_t mode) {
    AUTO_FREE char *folder = path_folder(path);
    draft->path = xstrdup(path);
    draft->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (draft->fd < 0 || access("/proc/self/fd", F_OK) < 0) {
        /* Not every file system has nameless files, and naming one takes /proc. */
        closep(&draft->fd);
        AUTO_FREE char *name = temporary_name(folder, "XXXXXX");
        draft->fd = mkostemp(name, O_CLOEXEC);
        if (draft->fd < 0)
            return -errno;
        draft->temporary = TAKE(name);
    }
    return fchmod(draft->fd, mode) < 0 ? -errno : 0;
}

int draft_commit(struct draft *draft) {
    if (!draft->temporary) {
        draft->temporary = temporary_name(FOLDER_OF(draft->path), "whole");
        unlink(draft->temporary);
        if (linkat(AT_FDCWD, PATH("/proc/self/fd/%d", draft->fd), AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) < 0)
            return -errno;
    }
    if (close(take_fd(&draft->fd)) < 0 || rename(draft->temporary, draft->path) < 0)
        return -errno;
    replace(&draft->temporary, NULL);
    return 0;
}

void draft_drop(struct draft *draft) {
    closep(&draft->fd);
    if (draft->temporary)
        unlink(draft->temporary);
    replace(&draft->temporary, NULL);
    replace(&draft->path, NULL);
}

int file_write(const char *path, mode_t mode, const char *text) {
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = draft_open(&draft, path, mode);
    if (r >= 0)
        r = write_all(draft.fd, text, strlen(text));
    if (r >= 0)
        r = fsync(draft.fd) < 0 ? -errno : draft_commit(&draft);
    return r;
}

int folder_make(const char *path, mode_t mode) {
    AUTO_FREE char *partial = xstrdup(path);
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
    for (char *slash = strchr(partial + (*partial == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0755);
        *slash = '/';
    }
    if (mkdir(path, mode) < 0)
        return errno == EEXIST ? 0 : -errno;
    return chmod(path, mode) < 0 ? -errno : 0;
}

static int list_at(int parent, const char *path, struct strv *names) {
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(parent, path, &entries, NULL, versionsort);
    for (int i = 0; i < count; free(entries[i++]))
        if (!streq(entries[i]->d_name, ".") && !streq(entries[i]->d_name, ".."))
            strv_add(names, entries[i]->d_name);
    return count < 0 ? -errno : 0;
}

int folder_list(const char *path, struct strv *names) {
    return list_at(AT_FDCWD, path, names);
}

struct strv folder_names(const char *path) {
    struct strv names = {0};
    folder_list(path, &names);
    return names;
}

struct strv folder_paths(const char *path) {
    struct strv paths = folder_names(path);
    STRV_FOREACH(name, paths)
        replace(name, path_under(path, *name));
    return paths;
}

static void remove_at(int parent, const char *name, unsigned depth) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT || depth > 256)
        return;
    AUTO_CLOSE int handle = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return;
    /* A program may have taken its own rights to the folder away. */
    if (chmod(PATH("/proc/self/fd/%d", handle), 0700) < 0 && fchmodat(handle, ".", 0700, 0) < 0 && errno == EROFS)
        return;
    AUTO_STRV struct strv names = {0};
    list_at(handle, ".", &names);
    STRV_FOREACH(child, names)
        remove_at(handle, *child, depth + 1);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void folder_remove(const char *path) {
    remove_at(AT_FDCWD, path, 0);
}

int folder_lock(const char *path, int operation) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0 ? -errno : take_fd(&fd);
}

bool act_as_owner(const struct stat *folder) {
    if (geteuid() != 0 || folder->st_uid == 0)
        return false;
    setfsgid(folder->st_gid);
    setfsuid(folder->st_uid);
    return true;
}

void act_as_self(const bool *acting) {
    if (*acting) {
        setfsuid(0);
        setfsgid(getegid());
    }
}
