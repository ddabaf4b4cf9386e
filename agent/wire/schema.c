#include "wire/schema.h"

#include <limits.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/tools.h"

/* A checker returns null, or what the value must be. */
typedef const char *(*checker)(json_t *value);

struct field {
    const char *name;
    checker check;
    bool required;
};

static char *check_object(json_t *object, const struct field *fields) {
    if (!json_is_object(object))
        return xstrdup("The body must be a JSON object");
    JSON_MEMBERS(key, value, object) {
        const struct field *field = fields;
        while (field->name && !streq(field->name, key))
            field++;
        if (!field->name)
            return xformat("Unknown field \"%.100s\"", key);
        const char *expected = field->check(value);
        if (expected)
            return xformat("\"%s\" must be %s", key, expected);
    }
    for (; fields->name; fields++)
        if (fields->required && !json_object_get(object, fields->name))
            return xformat("\"%s\" is missing", fields->name);
    return NULL;
}

static bool is_list_of(json_t *list, const struct field *fields) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *fault = check_object(json_array_get(list, i), fields);
        if (fault)
            return false;
    }
    return json_is_array(list) && json_array_size(list) <= MAX_LISTED_FILES;
}

static const char *text(json_t *value) {
    return json_is_string(value) && json_string_length(value) <= MAX_ARGUMENT_SIZE ? NULL
                                                                                   : "a string of at most 100000 bytes";
}

static const char *absolute_path(json_t *value) {
    return after_prefix(json_string_value(value), "/") && json_string_length(value) < PATH_MAX ? NULL
                                                                                               : "an absolute path";
}

static const char *program(json_t *value) {
    const char *name = json_string_value(value);
    return !absolute_path(value) || (name && *name && !strchr(name, '/') && strlen(name) <= NAME_MAX)
               ? NULL
               : "an absolute path, or a name to look for on PATH";
}

static const char *plain_path(json_t *value) {
    return json_is_string(value) && json_string_length(value) < 2048 && path_is_plain(json_string_value(value))
               ? NULL
               : "a relative path with no empty, . or .. part";
}

static const char *folder_name(json_t *value) {
    return is_word(json_string_value(value), "-_") && json_string_length(value) <= 64
               ? NULL
               : "up to 64 letters, digits, - and _";
}

bool schema_is_container(const char *name) {
    return is_word(name, "-_.") && !strchr("-_.", *name) && strlen(name) <= NAME_MAX;
}

static const char *container(json_t *value) {
    return schema_is_container(json_string_value(value)) ? NULL : "a container's name or id";
}

static const char *flag(json_t *value) {
    return json_is_boolean(value) ? NULL : "true or false";
}

static const char *flag_or_auto(json_t *value) {
    return !flag(value) || streq(json_string_value(value), "auto") ? NULL : "true, false or \"auto\"";
}

static const char *size(json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) < 1LL << 48
               ? NULL
               : "a size in bytes";
}

static const char *pid(json_t *value) {
    return json_integer_value(value) > 0 && json_integer_value(value) <= INT_MAX ? NULL : "a process id";
}

static const char *sha256(json_t *value) {
    return is_digest(json_string_value(value)) ? NULL : "64 hex digits";
}

static const char *release(json_t *value) {
    const char *end = NULL;
    return version_parse(json_string_value(value), &end).parts >= 2 && !*end ? NULL
                                                                             : "a CUDA release, such as \"12.6\"";
}

static const char *privilege(json_t *value) {
    const char *name = json_string_value(value);
    return streq(name, "auto") || streq(name, "user") || streq(name, "root") ? NULL : "\"auto\", \"user\" or \"root\"";
}

static const char *debugger(json_t *value) {
    const char *name = json_string_value(value);
    return streq(name, "server") || streq(name, "board") || streq(name, "none") ? NULL
                                                                                : "\"server\", \"board\" or \"none\"";
}

static const char *tool(json_t *value) {
    return tool_named(json_string_value(value)) ? NULL : "one of " TOOL_NAMES;
}

static const char *extent(json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= USHRT_MAX
               ? NULL
               : "a number of characters";
}

static const char *descriptors(json_t *value) {
    bool good = json_is_array(value) && json_array_size(value) <= 3;
    JSON_FOREACH(item, value)
        good = good && json_is_integer(item) && json_integer_value(item) >= 0 && json_integer_value(item) <= 2;
    return good ? NULL : "an array of any of 0, 1 and 2";
}

static const char *arguments(json_t *value) {
    bool good = json_is_array(value) && json_array_size(value) <= MAX_ARGUMENTS;
    for (size_t i = 0; good && i < json_array_size(value); i++)
        good = !text(json_array_get(value, i));
    return good ? NULL : "an array of at most 4096 strings, each of at most 100000 bytes";
}

static const char *environment(json_t *value) {
    bool good = json_is_object(value) && json_object_size(value) <= MAX_ARGUMENTS;
    JSON_MEMBERS(name, item, value)
        good = good && *name && !strchr(name, '=') && !text(item);
    if (json_object_get(value, "TMPDIR"))
        return "without TMPDIR: the program must share the debugger's, and the session sets it";
    return good ? NULL : "an object of at most 4096 strings, with no = in a name";
}

static const char *uploads(json_t *value) {
    static const struct field fields[] = {
        {"name", plain_path, true}, {"size", size, true}, {"sha256", sha256, true}, {"executable", flag, false}, {0}};
    return is_list_of(value, fields) ? NULL : "an array of at most 4096 {\"name\", \"size\", \"sha256\"}";
}

static const char *libraries(json_t *value) {
    static const struct field fields[] = {{"path", absolute_path, true}, {"stamp", text, false}, {0}};
    return is_list_of(value, fields) ? NULL : "an array of at most 4096 {\"path\", \"stamp\"}";
}

static const struct field choice_of_trees[] = {{"owner", folder_name, false},
                                               {"host", text, false},
                                               {"name", folder_name, false},
                                               {"all", flag, false},
                                               {"containers", flag, false},
                                               {"container", container, false},
                                               {0}};

static const struct field *const schemas[JOB_KINDS] = {
    [JOB_DEBUG] = (const struct field[]){{"program", program, false},
                                         {"pid", pid, false},
                                         {"args", arguments, false},
                                         {"env", environment, false},
                                         {"cwd", absolute_path, false},
                                         {"stdin", absolute_path, false},
                                         {"privilege", privilege, false},
                                         {"toolkit", release, false},
                                         {"sha256", sha256, false},
                                         {"listen", flag, false},
                                         {"force", flag, false},
                                         {"display", flag_or_auto, false},
                                         {"interactive", flag, false},
                                         {"setup", text, false},
                                         {"tree", absolute_path, false},
                                         {"run", folder_name, false},
                                         {"probe", flag, false},
                                         {"debugger", debugger, false},
                                         {"terminals", descriptors, false},
                                         {"merge_stderr", flag, false},
                                         {"term", text, false},
                                         {"rows", extent, false},
                                         {"columns", extent, false},
                                         {"hold", flag, false},
                                         {"gdb_args", arguments, false},
                                         {"mi", flag, false},
                                         {"symbols", absolute_path, false},
                                         {"tool", tool, false},
                                         {"tool_args", arguments, false},
                                         {"catch", flag, false},
                                         {"start", flag, false},
                                         {"cpu_only", flag_or_auto, false},
                                         {"gpu_taken", flag, false},
                                         {"owner", folder_name, false},
                                         {"container", container, false},
                                         {0}},
    [JOB_PROVE] =
        (const struct field[]){
            {"privilege", privilege, false}, {"toolkit", release, false}, {"container", container, false}, {0}},
    [JOB_INSPECT] = (const struct field[]){{"program", program, true},
                                           {"env", environment, false},
                                           {"cwd", absolute_path, false},
                                           {"toolkit", release, false},
                                           {"sha256", sha256, false},
                                           {"setup", text, false},
                                           {"tree", absolute_path, false},
                                           {"run", folder_name, false},
                                           {"container", container, false},
                                           {0}},
    [JOB_COMPARE] = (const struct field[]){{"folder", folder_name, true},
                                           {"files", uploads, true},
                                           {"owner", folder_name, false},
                                           {0}},
    [JOB_STORE] = (const struct field[]){{"folder", folder_name, true},
                                         {"name", plain_path, true},
                                         {"size", size, true},
                                         {"sha256", sha256, true},
                                         {"executable", flag, false},
                                         {"owner", folder_name, false},
                                         {0}},
    [JOB_LIBRARIES] = (const struct field[]){{"files", libraries, true}, {"pid", pid, false}, {0}},
    [JOB_PROCESSES] = (const struct field[]){{"name", text, false}, {"container", container, false}, {0}},
    [JOB_MIRROR] = (const struct field[]){{"folder", folder_name, true},
                                          {"run", folder_name, true},
                                          {"owner", folder_name, false},
                                          {"pid", pid, false},
                                          {"container", container, false},
                                          {0}},
    [JOB_LIST_TREES] = choice_of_trees,
    [JOB_CLEAR_TREES] = choice_of_trees,
    [JOB_DOWNLOAD] =
        (const struct field[]){
            {"pid", pid, false}, {"privilege", privilege, false}, {"container", container, false}, {0}},
    [JOB_REPORT] = (const struct field[]){{"container", container, true}, {0}},
};

static char *forbid(const json_t *request, const char *fields, const char *reason) {
    AUTO_STRV struct strv names = strv_of(fields, " ");
    STRV_FOREACH(name, names)
        if (json_object_get(request, *name))
            return xformat("\"%s\" does not go with %s", *name, reason);
    return NULL;
}

static char *check_session(json_t *request) {
    static const char *const foreign[] = {
        [DEBUGGER_SERVER] = "terminals merge_stderr hold gdb_args mi symbols tool tool_args catch start",
        [DEBUGGER_BOARD] = "listen interactive tool tool_args catch start",
        [DEBUGGER_NONE] = "listen interactive pid gdb_args mi symbols"};
    char *fault = forbid(request, foreign[schema_debugger(request)], "that \"debugger\"");
    if (!fault && json_object_get(request, "pid"))
        return forbid(request, "program args env cwd stdin display interactive setup", "\"pid\"");
    if (!fault)
        fault = forbid(request, "cpu_only", "\"program\"");
    if (!fault && json_get_flag(request, "catch"))
        fault = forbid(request, "tool", "\"catch\"");
    return fault || json_object_get(request, "program") ? fault
                                                        : xstrdup("Give \"program\" to launch, or \"pid\" to attach");
}

json_t *schema_read(enum job_kind kind, const char *data, size_t length, char **fault) {
    json_error_t error = {0};
    kind = kind == JOB_RUN ? JOB_DEBUG : kind;
    AUTO_JSON json_t *request = length ? json_loadb(data, length, JSON_REJECT_DUPLICATES, &error) : json_object();
    *fault = request ? check_object(request, schemas[kind])
             : json_error_code(&error) == json_error_stack_overflow
                 ? xstrdup("The JSON is nested too deep")
                 : xformat("The body is not JSON: %s (line %d)", error.text, error.line);
    if (!*fault && kind == JOB_DEBUG)
        *fault = check_session(request);
    if (!*fault && json_object_get(request, "container") &&
        !streq(json_get_text_or(request, "privilege", "auto"), "auto"))
        *fault = forbid(request, "privilege", "\"container\": a program there has the container's rights");
    return *fault ? NULL : TAKE(request);
}

bool schema_has_owner(enum job_kind kind) {
    for (const struct field *field = schemas[kind == JOB_RUN ? JOB_DEBUG : kind]; field->name; field++)
        if (streq(field->name, "owner"))
            return true;
    return false;
}

enum job_wish schema_wish(const json_t *request) {
    const char *name = json_get_text(request, "privilege");
    const struct tool *used = tool_named(json_get_text(request, "tool"));
    if (json_object_get(request, "container") || json_get_flag(request, "containers"))
        return WISH_CONTAINER;
    return streq(name, "user")                                               ? WISH_USER
           : streq(name, "root") || (used && used->needs == TOOL_NEEDS_ROOT) ? WISH_ROOT
                                                                             : WISH_AUTO;
}

enum debugger schema_debugger(const json_t *request) {
    const char *name = json_get_text(request, "debugger");
    return streq(name, "board") ? DEBUGGER_BOARD : streq(name, "none") ? DEBUGGER_NONE : DEBUGGER_SERVER;
}

bool schema_debugs(const json_t *request) {
    const struct tool *used = tool_named(json_get_text(request, "tool"));
    return schema_debugger(request) != DEBUGGER_NONE || json_get_flag(request, "catch") ||
           (used && used->needs == TOOL_DEBUGS);
}
