#include "engine.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "wire/schema.h"

#define DOCKER_SOCKET "/run/docker.sock"
enum { ANSWER_MS = 20000, ANSWER_LIMIT = 4 << 20, MAX_CANDIDATES = 4 };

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

static bool become(const void *identity) {
    return identity_assume(identity);
}

/* Podman has no daemon to ask. A null account is root. A failure is given as Docker gives one. */
static json_t *ask_podman(const char *name, const struct account *account) {
    AUTO_STRV struct strv found = {0};
    AUTO_STRV struct strv environment = {0};
    AUTO_BUFFER struct buffer answer = {0};
    AUTO_FREE char *runtime = account ? xformat("/run/user/%u", account->identity.uid) : NULL;
    AUTO_FREE char *state = account ? path_under(runtime, "libpod") : xstrdup("/run/libpod");
    STRV_ADD_ALL(&found, "/usr/local/bin/podman", "/usr/bin/podman");
    const char *program = found.items[access(found.items[0], X_OK) < 0];
    /* Asking one that has not run since the boot would set it up. */
    if (access(state, F_OK) < 0)
        return NULL;
    strv_add(&environment, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    strv_format(&environment, "HOME=%s", account ? account->home : "/root");
    if (account)
        strv_format(&environment, "XDG_RUNTIME_DIR=%s", runtime);
    const char *argv[] = {program, "container", "inspect", name, NULL};
    int r = spawn_capture((struct spawn){.argv = (char *const *)argv,
                                         .env = environment.items,
                                         .prepare = account ? become : NULL,
                                         .context = account ? &account->identity : NULL},
                          NULL, ANSWER_MS, &answer);
    AUTO_FREE char *failure = r ? spawn_failure(r, &answer) : NULL;
    return failure ? json_pack("{so}", "message", json_text(failure)) : object_in(&answer);
}

char *container_read(const json_t *answer, struct container *container) {
    const json_t *state = json_object_get(answer, "State");
    const char *id = json_get_text(answer, "Id");
    const char *name = json_get_text_or(answer, "Name", "");
    const char *image = json_get_text_or(json_object_get(answer, "Config"), "Image", "");
    name += *name == '/';
    if (!is_digest(id) || !schema_is_container(name))
        return xstrdup("The engine's description of the container makes no sense");
    container->facts = (struct container_facts){
        .name = xstrdup(name),
        .id = xstrdup(id),
        .image = *image ? xstrndup(image, min_size(strlen(image), 512)) : NULL,
        .podman = json_object_get(answer, "OCIRuntime") != NULL,
        .nvidia_runtime =
            after_prefix(json_get_text(json_object_get(answer, "HostConfig"), "Runtime"), "nvidia") != NULL};
    container->facts.init = (pid_t)json_get_number(state, "Pid");
    container->config_path = xstrdup(json_get_text(answer, "OCIConfigPath"));
    const char *engine = container->facts.podman ? "podman" : "docker";
    if (json_get_flag(state, "Paused"))
        return xformat("Container %s is paused. Run '%s unpause %s' on the board", name, engine, name);
    if (json_get_flag(state, "Restarting"))
        return xformat("Container %s keeps restarting; '%s logs %s' on the board may say why", name, engine, name);
    if (!json_get_flag(state, "Running") || container->facts.init <= 0)
        return xformat("Container %s is not running. Run '%s start %s' on the board", name, engine, name);
    return NULL;
}

/* Docker does not tell. The first process's parent is containerd's shim, which works in the config's folder. */
static char *docker_config(const struct container *container) {
    AUTO_PROCESS struct process init = {0};
    process_read(container->facts.init, &init);
    AUTO_FREE char *link = xformat("/proc/%d/cwd", init.parent);
    AUTO_FREE char *folder = path_of_symlink(link);
    return folder && streq(basename(folder), container->facts.id) ? path_under(folder, "config.json") : NULL;
}

/* How many user namespaces lie between ours and the first process's. */
static int user_depth(const struct container *container) {
    int depth = 0;
    AUTO_CLOSE int space = container->facts.own_ids ? openat(container->folder, "ns/user", O_RDONLY | O_CLOEXEC) : -1;
    for (int parent = 0; (parent = ioctl(space, NS_GET_PARENT)) >= 0; depth++) {
        close(space);
        space = parent;
    }
    return depth;
}

static bool asks_for_own_ids(const json_t *config) {
    JSON_FOREACH(space, json_object_get(json_object_get(config, "linux"), "namespaces"))
        if (streq(json_get_text(space, "type"), "user"))
            return true;
    return false;
}

static char *open_container(const json_t *answer, bool rootless, struct container *container) {
    struct container_facts *facts = &container->facts;
    char *fault = container_read(answer, container);
    if (fault)
        return fault;
    AUTO_FREE char *folder = xformat("/proc/%d", container->facts.init);
    container->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!container_runs(container) || process_shares(container->facts.init, getpid(), "root"))
        return xformat("Container %s has no process that the board can see", facts->name);
    if (!container->config_path)
        container->config_path = docker_config(container);
    AUTO_BUFFER struct buffer config = {0};
    if (!container->config_path || file_read(container->config_path, ANSWER_LIMIT, &config) < 0 ||
        !(container->config = object_in(&config)))
        return xformat("Cannot read how container %s is confined, so nothing is started in it", facts->name);
    AUTO_STRV struct strv environment = {0};
    json_get_texts(json_object_get(container->config, "process"), "env", &environment);
    facts->cwd = xstrdup(json_get_text_or(json_object_get(container->config, "process"), "cwd", "/"));
    facts->preload = xstrdup(environment_get(&environment, "LD_PRELOAD"));
    facts->tmpdir = xstrdup(environment_get(&environment, "TMPDIR"));
    const char *devices = environment_get(&environment, "NVIDIA_VISIBLE_DEVICES");
    facts->asks_for_gpu = devices && *devices && !streq(devices, "void") && !streq(devices, "none");
    facts->own_ids = faccessat(container->folder, "ns/user", F_OK, 0) == 0 &&
                     !process_shares(container->facts.init, getpid(), "ns/user");
    /* In one that it made itself, it could change its mounts while root is at work among them. */
    if (user_depth(container) > rootless + asks_for_own_ids(container->config))
        return xformat("The first process of container %s has made a user namespace of its own, which is not entered",
                       facts->name);
    return NULL;
}

enum { DOCKER, PODMAN, OWN_PODMAN, ENGINES };

static json_t *ask(int engine, const char *name, const struct account *account) {
    return engine == DOCKER        ? ask_docker(name)
           : engine == PODMAN      ? ask_podman(name, NULL)
           : account->identity.uid ? ask_podman(name, account)
                                   : NULL;
}

char *container_id(const char *name, const struct account *account) {
    for (int engine = DOCKER; engine < ENGINES; engine++) {
        AUTO_JSON json_t *answer = ask(engine, name, account);
        if (is_digest(json_get_text(answer, "Id")))
            return xstrdup(json_get_text(answer, "Id"));
    }
    return NULL;
}

char *container_find(const char *name, const struct account *account, struct container *container) {
    AUTO_FREE char *first_fault = NULL;
    for (int engine = DOCKER; engine < ENGINES; engine++) {
        AUTO_JSON json_t *answer = ask(engine, name, account);
        const char *message = json_get_text(answer, "message");
        if (message && !strcasestr(message, "no such container") && !first_fault)
            first_fault = xformat("%s cannot say whether it has a container '%s': %s",
                                  engine == DOCKER ? "Docker" : "Podman", name, message);
        if (!json_object_get(answer, "Id"))
            continue;
        AUTO_FREE char *fault = open_container(answer, engine == OWN_PODMAN, container);
        if (!fault)
            return NULL;
        container_free(container);
        first_fault = first_fault ? first_fault : TAKE(fault);
    }
    return first_fault ? TAKE(first_fault)
                       : xformat("There is no container '%s' of a running Docker or of Podman. 'sudo docker ps' or "
                                 "'sudo podman ps' on the board lists them",
                                 name);
}

/* An engine names a container's cgroup after its id, and so the folder of the files that it mounts into /etc. */
static void add_ids(pid_t pid, const char *file, struct strv *ids) {
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, file);
    AUTO_FREE char *text = NULL;
    file_read_text(path, ANSWER_LIMIT, &text);
    AUTO_STRV struct strv lines = strv_of(text, "\n");
    STRV_FOREACH(line, lines) {
        AUTO_STRV struct strv words =
            strv_of(streq(file, "cgroup") || strstr(*line, "containers/") ? *line : NULL, "/-. ");
        STRV_FOREACH(word, words)
            if (is_digest(*word) && ids->count < MAX_CANDIDATES)
                strv_add_unique(ids, *word);
    }
}

bool container_find_by_process(pid_t pid, const struct account *account, struct container *container) {
    AUTO_STRV struct strv ids = {0};
    add_ids(pid, "cgroup", &ids);
    add_ids(pid, "mountinfo", &ids);
    STRV_FOREACH(id, ids) {
        AUTO_FREE char *fault = container_find(*id, account, container);
        if (!fault && container_has(&container->facts, pid))
            return true;
        container_free(container);
    }
    return false;
}

void container_free(struct container *container) {
    container_facts_free(&container->facts);
    closep(&container->folder);
    free(container->config_path);
    json_decref(container->config);
    *container = (struct container)CONTAINER_NONE;
}

/* A process gives up its namespaces before the kernel kills the others of its container. */
bool container_runs(const struct container *container) {
    return faccessat(container->folder, "ns/mnt", F_OK, 0) == 0;
}

pid_t container_process(const struct container *container, pid_t pid) {
    AUTO_VEC pid_list pids = process_list(NULL);
    VEC_FOREACH(each, pids) {
        AUTO_PROCESS struct process process = {0};
        if (container_has(&container->facts, *each) && process_read(*each, &process) && process.own_pid == pid)
            return *each;
    }
    return container_has(&container->facts, pid) ? pid : 0;
}
