#include "wire/schema.h"

#include <limits.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"

#define KIND_NAME(constant, name, code) name,
#define KIND_QUOTED(constant, name, code) " \"" name "\""
const char *const debugger_names[DEBUGGERS] = {SESSION_KINDS(KIND_NAME)};

/* A reader stores the value in the slot, which has the type that goes with it. It returns null, or what the value must
 * be. */
#define READER(name) static const char *name(json_t *value, void *slot)

static const char *store_text(void *slot, json_t *value, size_t limit) {
    return *(const char **)slot = json_string_length(value) <= limit ? json_string_value(value) : NULL;
}

static bool is_within(json_t *value, json_int_t least, json_int_t most) {
    return json_is_integer(value) && json_integer_value(value) >= least && json_integer_value(value) <= most;
}

READER(text) {
    return store_text(slot, value, MAX_ARGUMENT_SIZE) ? NULL : "a string of at most 100000 bytes";
}

READER(absolute_path) {
    return after_prefix(store_text(slot, value, PATH_MAX - 1), "/") ? NULL : "an absolute path";
}

READER(program) {
    const char *name = store_text(slot, value, PATH_MAX - 1);
    return name && *name ? NULL : "a path, or a name to look for on PATH";
}

READER(plain_path) {
    const char *path = store_text(slot, value, 2047);
    return path && path_is_plain(path) ? NULL : "a relative path with no empty, . or .. part";
}

READER(folder_name) {
    return is_word(store_text(slot, value, 64), "-_") ? NULL : "up to 64 letters, digits, - and _";
}

bool schema_is_container(const char *name) {
    return is_word(name, "-_.") && !strchr("-_.", *name) && strlen(name) <= NAME_MAX;
}

bool schema_is_id(const char *id) {
    return id && strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;
}

READER(container) {
    return schema_is_container(store_text(slot, value, NAME_MAX)) ? NULL : "a container's name or id";
}

READER(unit) {
    const char *name = store_text(slot, value, NAME_MAX);
    return is_word(name, "-_.@:\\") && *name != '-' && *name != '.' ? NULL : "the name of a systemd service";
}

READER(child) {
    const char *name = store_text(slot, value, NAME_MAX);
    return name && *name && !strchr(name, '/') ? NULL : "the name of a program or a script, without a folder";
}

READER(sha256) {
    return is_digest(store_text(slot, value, 64)) ? NULL : "64 hex digits";
}

READER(id) {
    return schema_is_id(store_text(slot, value, ID_LENGTH)) ? NULL : "12 hex digits";
}

READER(object) {
    return json_is_object(*(json_t **)slot = value) ? NULL : "an object";
}

READER(flag) {
    *(bool *)slot = json_is_true(value);
    return json_is_boolean(value) ? NULL : "true or false";
}

READER(opposite) {
    *(bool *)slot = json_is_false(value);
    return json_is_boolean(value) ? NULL : "true or false";
}

READER(choice) {
    *(enum choice *)slot = json_is_string(value) ? CHOICE_AUTO : json_is_true(value) ? CHOICE_YES : CHOICE_NO;
    return json_is_boolean(value) || streq(json_string_value(value), "auto") ? NULL : "true, false or \"auto\"";
}

READER(size) {
    *(uint64_t *)slot = (uint64_t)json_integer_value(value);
    return is_within(value, 0, (1LL << 48) - 1) ? NULL : "a size in bytes";
}

READER(pid) {
    *(pid_t *)slot = (pid_t)json_integer_value(value);
    return is_within(value, 1, INT_MAX) ? NULL : "a process id";
}

READER(extent) {
    *(unsigned short *)slot = (unsigned short)json_integer_value(value);
    return is_within(value, 0, USHRT_MAX) ? NULL : "a number of characters";
}

READER(release) {
    const char *end = NULL;
    struct version version = *(struct version *)slot = version_parse(json_string_value(value), &end);
    return version.parts >= 2 && !*end ? NULL : "a CUDA release, such as \"12.6\"";
}

READER(privilege) {
    const char *name = json_string_value(value);
    enum wanted_rights wanted = streq(name, "user") ? WANTS_USER : streq(name, "root") ? WANTS_ROOT : WANTS_AUTO;
    *(enum wanted_rights *)slot = wanted;
    return wanted != WANTS_AUTO || streq(name, "auto") ? NULL : "\"auto\", \"user\" or \"root\"";
}

READER(debugger) {
    enum debugger *kind = slot;
    for (*kind = 0; *kind < DEBUGGERS; ++*kind)
        if (streq(json_string_value(value), debugger_names[*kind]))
            return NULL;
    return "one of" SESSION_KINDS(KIND_QUOTED);
}

READER(library_name) {
    return is_word(*(const char **)slot = json_string_value(value), "._+-") && json_string_length(value) < NAME_MAX
               ? NULL
               : "a library's name, without a folder";
}

READER(tool) {
    return (*(const struct tool **)slot = tool_named(json_string_value(value))) ? NULL : "one of " TOOL_NAMES;
}

READER(descriptors) {
    bool good = json_is_array(value) && json_array_size(value) <= 3;
    JSON_FOREACH(item, value)
        if ((good = good && is_within(item, 0, 2)))
            ((bool *)slot)[json_integer_value(item)] = true;
    return good ? NULL : "an array of any of 0, 1 and 2";
}

READER(arguments) {
    bool good = json_is_array(value) && json_array_size(value) <= MAX_ARGUMENTS;
    const char *word = NULL;
    JSON_FOREACH(item, value)
        if ((good = good && !text(item, &word)))
            strv_add(slot, word);
    return good ? NULL : "an array of at most 4096 strings, each of at most 100000 bytes";
}

READER(environment) {
    bool good = json_is_object(value) && json_object_size(value) <= MAX_ARGUMENTS;
    const char *word = NULL;
    *(json_t **)slot = value;
    JSON_MEMBERS(name, item, value)
        good = good && *name && !strchr(name, '=') && !text(item, &word);
    if (json_object_get(value, "TMPDIR"))
        return "without TMPDIR: the program must share the debugger's, and the session sets it";
    return good ? NULL : "an object of at most 4096 strings, with no = in a name";
}

/* The objects in which a field may stand: a job's request, or an item of one's list of files. */
#define IN(job) (1U << JOB_##job)
enum {
    SESSION = IN(DEBUG) | IN(RUN) | IN(RESUME),
    PROGRAM = SESSION | IN(INSPECT),
    UPLOADS = IN(COMPARE) | IN(STORE),
    TREES = IN(LIST_TREES) | IN(CLEAR_TREES),
    LISTED_UPLOAD = 1U << JOB_KINDS,
    LISTED_LIBRARY = LISTED_UPLOAD << 1,
    AN_UPLOAD = IN(STORE) | LISTED_UPLOAD,
    OWNED = SESSION | UPLOADS | TREES | IN(MIRROR),
};

static char *read_object(json_t *object, unsigned place, struct job_description *description);

static bool read_files(json_t *list, unsigned place, struct job_description *description) {
    bool good = json_is_array(list) && json_array_size(list) <= MAX_LISTED_FILES;
    for (size_t i = 0; good && i < json_array_size(list); i++) {
        struct job_description item = {0};
        AUTO_FREE char *fault = read_object(json_array_get(list, i), place, &item);
        *VEC_ADD(description->files) = item.file;
        good = !fault;
    }
    return good;
}

READER(uploads) {
    return read_files(value, LISTED_UPLOAD, slot) ? NULL : "an array of at most 4096 {\"name\", \"size\", \"sha256\"}";
}

READER(libraries) {
    return read_files(value, LISTED_LIBRARY, slot) ? NULL : "an array of at most 4096 {\"path\", \"stamp\"}";
}

/* What a session may be, or have, that rules a field out. */
enum {
    SERVER = 1 << DEBUGGER_SERVER,
    BOARD = 1 << DEBUGGER_BOARD,
    NONE = 1 << DEBUGGER_NONE,
    ATTACH = 1 << DEBUGGERS,
    LAUNCH = ATTACH << 1,
    CATCH = ATTACH << 2,
    UNIT = ATTACH << 3,
    RESUME = ATTACH << 4,
    DETACH = ATTACH << 5,
};

#define AT(member) offsetof(struct job_description, member)
static const struct field {
    const char *name;
    const char *(*read)(json_t *value, void *slot);
    size_t offset;
    unsigned allowed, required;
    unsigned not_with;
} fields[] = {{"container", container, AT(container),
               ~(UPLOADS | IN(LIBRARIES) | IN(CRASHES) | LISTED_UPLOAD | LISTED_LIBRARY), IN(REPORT), UNIT | RESUME},
              {"owner", folder_name, AT(owner), OWNED},
              {"privilege", privilege, AT(privilege), SESSION | IN(PROVE) | IN(DOWNLOAD), .not_with = RESUME},
              {"pid", pid, AT(pid), SESSION | IN(LIBRARIES) | IN(MIRROR) | IN(DOWNLOAD) | IN(STACK), IN(STACK), NONE},
              {"toolkit", release, AT(toolkit), PROGRAM | IN(PROVE)},
              {"probe", opposite, AT(server_was_tried), SESSION},
              {"program", program, AT(program), PROGRAM, .not_with = ATTACH | RESUME},
              {"child", child, AT(child), SESSION, .not_with = ATTACH | NONE},
              {"unit", unit, AT(unit), SESSION, .not_with = ATTACH | NONE},
              {"library", library_name, AT(library), IN(INSPECT)},
              {"sha256", sha256, AT(sha256), PROGRAM},
              {"args", arguments, AT(args), SESSION, .not_with = ATTACH | UNIT},
              {"env", environment, AT(env), PROGRAM, .not_with = ATTACH},
              {"cwd", absolute_path, AT(cwd), PROGRAM, .not_with = ATTACH | UNIT},
              {"stdin", absolute_path, AT(input), SESSION, .not_with = ATTACH | UNIT},
              {"setup", text, AT(setup), PROGRAM, .not_with = ATTACH | UNIT},
              {"display", choice, AT(display), SESSION, .not_with = ATTACH | UNIT},
              {"folder", folder_name, AT(folder), UPLOADS | IN(MIRROR), UPLOADS | IN(MIRROR)},
              {"tree", absolute_path, AT(tree), PROGRAM},
              {"host_folders", arguments, AT(host_folders), PROGRAM, .not_with = ATTACH | UNIT},
              {"run", folder_name, AT(run), PROGRAM | IN(MIRROR), IN(MIRROR)},
              {"debugger", debugger, AT(debugger), SESSION},
              {"cpu_only", choice, AT(cpu_only), SESSION, .not_with = LAUNCH},
              {"symbols", absolute_path, AT(symbols), SESSION, .not_with = SERVER | NONE},
              {"debug_files", arguments, AT(debug_files), SESSION, .not_with = NONE},
              {"gdb_args", arguments, AT(gdb_args), SESSION, .not_with = SERVER | NONE},
              {"mi", flag, AT(mi), SESSION, .not_with = SERVER | NONE},
              {"tool", tool, AT(tool), SESSION, .not_with = SERVER | BOARD | CATCH | RESUME},
              {"tool_args", arguments, AT(tool_args), SESSION, .not_with = SERVER | BOARD},
              {"catch", flag, AT(catch), SESSION, .not_with = SERVER | BOARD},
              {"force", flag, AT(force), SESSION},
              {"detach", flag, AT(detach), SESSION, .not_with = SERVER | BOARD | RESUME},
              {"kept", object, AT(kept), SESSION},
              {"resume", id, AT(resume), SESSION, .not_with = SERVER | BOARD},
              {"gpu_taken", text, AT(gpu_taken), SESSION},
              {"listen", flag, AT(listen), SESSION, .not_with = BOARD | NONE},
              {"interactive", flag, AT(interactive), SESSION, .not_with = BOARD | NONE | ATTACH},
              {"terminals", descriptors, AT(terminals), SESSION, .not_with = SERVER},
              {"merge_stderr", flag, AT(merge_stderr), SESSION, .not_with = SERVER},
              {"hold", flag, AT(hold), SESSION, .not_with = SERVER | DETACH},
              {"start", flag, AT(start), SESSION, .not_with = SERVER | BOARD},
              {"term", text, AT(term), SESSION},
              {"rows", extent, AT(rows), SESSION},
              {"columns", extent, AT(columns), SESSION},
              {"name", text, AT(name), IN(PROCESSES)},
              {"name", folder_name, AT(name), TREES},
              {"id", id, AT(id), SESSION | IN(CRASHES)},
              {"unit", unit, AT(in_unit), IN(CRASHES)},
              {"container", container, AT(in_container), IN(CRASHES)},
              {"host", text, AT(host), TREES},
              {"jobs", flag, AT(jobs), TREES},
              {"all", flag, AT(all), TREES},
              {"containers", flag, AT(containers), TREES},
              {"files", uploads, 0, IN(COMPARE), IN(COMPARE)},
              {"files", libraries, 0, IN(LIBRARIES), IN(LIBRARIES)},
              {"name", plain_path, AT(file.name), AN_UPLOAD, AN_UPLOAD},
              {"size", size, AT(file.size), AN_UPLOAD, AN_UPLOAD},
              {"sha256", sha256, AT(file.sha256), AN_UPLOAD, AN_UPLOAD},
              {"executable", flag, AT(file.executable), AN_UPLOAD},
              {"path", absolute_path, AT(file.name), LISTED_LIBRARY, LISTED_LIBRARY},
              {"stamp", text, AT(file.stamp), LISTED_LIBRARY},
              {0}};

static char *read_object(json_t *object, unsigned place, struct job_description *description) {
    if (!json_is_object(object))
        return xstrdup("The body must be a JSON object");
    JSON_MEMBERS(key, value, object) {
        const struct field *field = fields;
        while (field->name && !(field->allowed & place && streq(field->name, key)))
            field++;
        if (!field->name)
            return xformat("Unknown field \"%.100s\"", key);
        const char *expected = field->read(value, (char *)description + field->offset);
        if (expected)
            return xformat("\"%s\" must be %s", key, expected);
    }
    for (const struct field *field = fields; field->name; field++)
        if (field->required & place && !json_object_get(object, field->name))
            return xformat("\"%s\" is missing", field->name);
    return NULL;
}

static char *check_session(const struct job_description *session) {
    const struct {
        unsigned fact;
        const char *words;
    } facts[] = {{1U << session->debugger, "that \"debugger\""},
                 {session->pid ? ATTACH : LAUNCH, session->pid ? "\"pid\"" : "\"program\""},
                 {session->catch ? CATCH : 0, "\"catch\""},
                 {session->unit ? UNIT : 0, "\"unit\""},
                 {session->resume ? RESUME : 0, "\"resume\""},
                 {session->detach ? DETACH : 0, "\"detach\""}};
    for (size_t i = 0; i < COUNT(facts); i++)
        for (const struct field *field = fields; field->name; field++)
            if (field->not_with & facts[i].fact && json_object_get(session->json, field->name))
                return xformat("\"%s\" does not go with %s", field->name, facts[i].words);
    if (session->unit && session->privilege == WANTS_USER)
        return xstrdup("\"unit\" takes root, and does not go with that \"privilege\"");
    return session->pid || session->program || session->unit || session->resume
               ? NULL
               : xstrdup("Give \"program\" to launch, or \"pid\" to attach");
}

char *description_read(enum job_kind kind, const char *data, size_t length, struct job_description *description) {
    json_error_t error = {0};
    description->json = length ? json_loadb(data, length, JSON_REJECT_DUPLICATES, &error) : json_object();
    if (!description->json)
        return json_error_code(&error) == json_error_stack_overflow
                   ? xstrdup("The JSON is nested too deep")
                   : xformat("The body is not JSON: %s (line %d)", error.text, error.line);
    char *fault = read_object(description->json, 1U << kind, description);
    if (!fault && 1U << kind & SESSION)
        fault = check_session(description);
    if (!fault && kind == JOB_INSPECT && !description->program == !description->library)
        fault = xstrdup("Give either \"program\" or \"library\"");
    if (!fault && description->container && description->privilege != WANTS_AUTO)
        fault = xstrdup("\"privilege\" does not go with \"container\": a program there has the container's rights");
    return fault;
}

void description_free(struct job_description *description) {
    json_decref(description->json);
    strv_free(&description->args);
    strv_free(&description->host_folders);
    strv_free(&description->gdb_args);
    strv_free(&description->tool_args);
    strv_free(&description->debug_files);
    free(description->files.items);
}

bool schema_has_owner(enum job_kind kind) {
    return 1U << kind & OWNED;
}

enum wanted_rights description_rights(const struct job_description *description) {
    bool needs_root = description->unit || (description->tool && description->tool->needs == TOOL_NEEDS_ROOT);
    return description->container || description->containers    ? WANTS_CONTAINER
           : description->privilege == WANTS_AUTO && needs_root ? WANTS_ROOT
                                                                : description->privilege;
}

bool description_debugs(const struct job_description *description) {
    return description->debugger != DEBUGGER_NONE || description->catch ||
           (description->tool && description->tool->needs == TOOL_DEBUGS);
}
