#include "engine.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/container.h"
#include "probe/process.h"
#include "wire/schema.h"

#define DOCKER_SOCKET "/run/docker.sock"
enum { ANSWER_MS = 20000, ANSWER_LIMIT = 1 << 20, MAX_CANDIDATES = 4 };

/* An answer starts on a line of its own, after headers or warnings. Podman's is a list of one. "Unlimited" is too large
 * for jansson's integers. */
static json_t *object_in(const struct buffer *text) {
    const char *line = buffer_text(text);
    while (line && *line != '{' && *line != '[')
        line = after_prefix(strchr(line, '\n'), "\n");
    AUTO_JSON json_t *answer = line ? json_loads(line, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    return json_incref(json_is_array(answer) ? json_array_get(answer, 0) : answer);
}

/* With no version in the path, a Docker of any age answers. With HTTP/1.0 it sends no chunks. */
static json_t *ask_docker(const char *name) {
    AUTO_CLOSE int fd = connect_to(DOCKER_SOCKET, SOCK_STREAM);
    AUTO_FREE char *request = xformat("GET /containers/%s/json HTTP/1.0\r\nHost: docker\r\n\r\n", name);
    AUTO_BUFFER struct buffer answer = {0};
    int64_t deadline = now_ms() + ANSWER_MS;
    if (fd < 0 || write_all(fd, request, strlen(request)) < 0)
        return NULL;
    while (answer.length < ANSWER_LIMIT && wait_for(fd, POLLIN, deadline) == 0 && buffer_read(&answer, fd) > 0)
        continue;
    return object_in(&answer);
}

/* Podman has no daemon to ask. A failure is given as Docker gives one. */
static json_t *ask_podman(const char *name, uid_t uid) {
    AUTO_BUFFER struct buffer answer = {0};
    /* Asking one that has not run since the boot would set it up. */
    bool has_run = access(PATH(uid ? "/run/user/%u/libpod" : "/run/libpod", uid), F_OK) == 0;
    const struct passwd *user = has_run ? getpwuid(uid) : NULL;
    if (!user)
        return NULL;
    char *program = access("/usr/local/bin/podman", X_OK) == 0 ? "/usr/local/bin/podman" : "/usr/bin/podman";
    char *environment[] = {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                           xformat("HOME=%s", user->pw_dir), uid ? xformat("XDG_RUNTIME_DIR=/run/user/%u", uid) : NULL,
                           NULL};
    int r = spawn_capture((struct spawn){.argv = (char *[]){program, "container", "inspect", (char *)name, NULL},
                                         .env = environment,
                                         .prepare = identity_become,
                                         .context = &(struct identity){uid, user->pw_gid}},
                          NULL, ANSWER_MS, &answer);
    return r ? json_pack("{ss}", "message", spawn_failure(r, &answer)) : object_in(&answer);
}

char *container_read(json_t *answer, struct container *container) {
    const json_t *state = json_object_get(answer, "State");
    const char *engine = json_object_get(answer, "OCIRuntime") ? "podman" : "docker";
    const char *name = container_name(answer);
    if (!is_digest(json_get_text(answer, "Id")) || !schema_is_container(name))
        return xstrdup("The engine's description of the container makes no sense");
    *container = (struct container){answer,
                                    NULL,
                                    name,
                                    json_get_text(answer, "Id"),
                                    json_get_text(answer, "OCIConfigPath"),
                                    (pid_t)json_get_number(state, "Pid")};
    if (json_get_flag(state, "Paused"))
        return xformat("Container %s is paused. Run '%s unpause %s' on the board", name, engine, name);
    if (json_get_flag(state, "Restarting"))
        return xformat("Container %s keeps restarting; '%s logs %s' on the board may say why", name, engine, name);
    if (!json_get_flag(state, "Running") || container->init <= 0)
        return xformat("Container %s is not running. Run '%s start %s' on the board", name, engine, name);
    return NULL;
}

/* Docker does not tell. The first process's parent is containerd's shim, which works in the config's folder. */
static char *docker_config(const struct container *container) {
    AUTO_PROCESS struct process init = {0};
    process_read(container->init, &init);
    AUTO_FREE char *folder = realpath(PATH("/proc/%d/cwd", init.parent), NULL);
    return folder && streq(basename(folder), container->id) ? path_under(folder, "config.json") : NULL;
}

/* Whether more user namespaces lie between ours and the first process's than the engine has made. */
static bool has_made_own_ids(const struct container *container, int by_engine) {
    JSON_FOREACH(space, json_object_get(json_object_get(container->config, "linux"), "namespaces"))
        by_engine += streq(json_get_text(space, "type"), "user");
    AUTO_CLOSE int space = openat(container->folder, "ns/user", O_RDONLY | O_CLOEXEC);
    for (int parent = 0; container->own_ids && (parent = ioctl(space, NS_GET_PARENT)) >= 0; space = parent, by_engine--)
        close(space);
    return by_engine < 0;
}

static char *open_container(json_t *answer, bool rootless, struct container *container) {
    AUTO_BUFFER struct buffer config = {0};
    char *fault = container_read(answer, container);
    if (fault)
        return fault;
    container->folder = open(PATH("/proc/%d", container->init), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (faccessat(container->folder, "ns/mnt", F_OK, 0) < 0 || process_shares(container->init, getpid(), "root"))
        return xformat("Container %s has no process that the board can see", container->name);
    if ((!container->config_path && !(container->config_path = docker_config(container))) ||
        file_read(container->config_path, ANSWER_LIMIT, &config) < 0 || !(container->config = object_in(&config)))
        return xformat("Cannot read how container %s is confined, so nothing is started in it", container->name);
    container->own_ids =
        access("/proc/self/ns/user", F_OK) == 0 && !process_shares(container->init, getpid(), "ns/user");
    /* In one that it made itself, it could change its mounts while root is at work among them. */
    if (has_made_own_ids(container, rootless))
        return xformat("The first process of container %s has made a user namespace of its own, which is not entered",
                       container->name);
    return NULL;
}

char *container_find(const char *name, const struct grant *grant, struct container *container) {
    enum { DOCKER, PODMAN, OWN_PODMAN };
    char *first_fault = NULL;
    for (int engine = DOCKER; engine <= (grant->uid ? OWN_PODMAN : PODMAN); engine++) {
        json_t *answer = engine == DOCKER ? ask_docker(name) : ask_podman(name, engine == PODMAN ? 0 : grant->uid);
        const char *message = json_get_text(answer, "message");
        char *fault = NULL;
        if (message && !strcasestr(message, "no such container"))
            fault = xformat("%s cannot say whether it has a container '%s': %s", engine == DOCKER ? "Docker" : "Podman",
                            name, message);
        if (json_object_get(answer, "Id") && !(fault = open_container(answer, engine == OWN_PODMAN, container)))
            return NULL;
        first_fault = first_fault ? first_fault : fault;
    }
    return first_fault ? first_fault
                       : xformat("There is no container '%s' of a running Docker or of Podman. 'sudo docker ps' or "
                                 "'sudo podman ps' on the board lists them",
                                 name);
}

/* An engine names a container's cgroup after its id, and so the folder of the files that it mounts into /etc. */
bool container_find_by_process(pid_t pid, const struct grant *grant, struct container *container) {
    AUTO_STRV struct strv tried = {0};
    FOREACH_IN(file, strv_of("cgroup mountinfo", " "))
        FOREACH_IN(line, strv_of(process_file(pid, file), "\n"))
            FOREACH_IN(id, strv_of(streq(file, "cgroup") || strstr(line, "containers/") ? line : NULL, "/-. ")) {
                if (!is_digest(id) || strv_find(&tried, id) >= 0 || tried.count == MAX_CANDIDATES)
                    continue;
                strv_add(&tried, id);
                if (!container_find(id, grant, container) && process_is_with(container->init, pid))
                    return true;
            }
    return false;
}

pid_t container_process(const struct container *container, pid_t pid) {
    AUTO_VEC pid_list pids = process_list(NULL);
    VEC_FOREACH(each, pids) {
        AUTO_PROCESS struct process process = {0};
        if (process_is_with(container->init, *each) && process_read(*each, &process) && process.own_pid == pid)
            return *each;
    }
    return process_is_with(container->init, pid) ? pid : 0;
}
