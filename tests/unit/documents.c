/* The manual and the API's description, against the tables that the programs run on. It runs in the project's top. */
#include "base/file.h"
#include "base/text.h"
#include "daemon/api/routes.h"
#include "rules/catalogue.h"
#include "rules/scanner.h"
#include "unit.h"

static char *manual(const char *path) {
    char *text = NULL;
    assert_int_equal(file_read_text(path, 1 << 20, &text), 0);
    return text;
}

TEST(the_manual_has_each_check_in_order_and_no_other) {
    AUTO_FREE char *text = manual("docs/checks.md");
    AUTO_STRV struct strv lines = strv_of(text, "\n");
    const struct check *check = catalogue;
    STRV_FOREACH(line, lines)
        if (after_prefix(*line, "### ") && !strchr(*line + 4, ' ')) {
            assert_non_null(check->id);
            assert_string_equal(*line + 4, (check++)->id);
        }
    assert_null(check->id);
}

TEST(the_manual_has_each_message_and_each_is_found_alone) {
    AUTO_FREE char *text = manual("docs/messages.md");
    AUTO_SCANNER struct sign_scanner all = {0};
    signs_scan(&all, NULL, 0);
    for (size_t i = 0; i < all.patterns.count; i++) {
        const struct pattern *pattern = &all.patterns.items[i];
        const char *number = after_prefix(pattern->text, "CUDA error ");
        if (!strstr(text, number ? number : pattern->text))
            fail_msg("docs/messages.md lacks \"%s\"", pattern->text);
        if (pattern->kind == PATTERN_WITH || pattern->kind == PATTERN_SUCCESS)
            continue;
        for (size_t n = 0; n < MAX_SUSPECTS && pattern->sign->suspects[n]; n++)
            assert_non_null(catalogue_find(pattern->sign->suspects[n]));

        /* Twins would cancel each other out. */
        for (size_t n = 0; n < i; n++)
            assert_string_not_equal(all.patterns.items[n].letters, pattern->letters);

        AUTO_SCANNER struct sign_scanner scanner = {0};
        AUTO_FREE char *line =
            SWAPPED(pattern->text, "CUPTI ", pattern->kind == PATTERN_NUMBER ? "CUPTI error " : "CUPTI ", "CUDBG ",
                    "CUDBG error ");
        /* That one is the shell's, and has the line to itself. */
        if (!streq(line, "Killed"))
            signs_scan(&scanner, "CUDA failed: ", strlen("CUDA failed: "));
        for (const char *at = line; *at; at++)
            signs_scan(&scanner, at, 1);
        signs_scan(&scanner, NULL, 0);
        if (scanner.patterns.items[i].count != 1)
            fail_msg("\"%s\" is not found once", pattern->text);
    }
}

/* Each {name} becomes a *, and the two of an upload **. */
static char *as_route(const char *method, const char *path) {
    AUTO_FREE char *pattern = SWAPPED(path, "{id}", "*", "{tree}", "*", "{folder}/{name}", "**");
    return xformat("%s %s", method, pattern);
}

TEST(openapi_has_each_route_and_no_other) {
    AUTO_JSON json_t *description = json_load_file("agent/daemon/openapi.json", 0, NULL);
    AUTO_STRV struct strv described = {0};
    JSON_MEMBERS(path, operations, json_object_get(description, "paths"))
        JSON_MEMBERS(method, operation, operations)
            strv_take(&described, as_route(method, path));
    size_t matches = 0;
    for (const struct route *route = routes; route->method; route++) {
        AUTO_FREE char *served = as_route(route->method, route->path);
        STRV_FOREACH(each, described)
            matches += strcasecmp(*each, served) == 0;
        assert_int_equal(matches, route - routes + 1);
    }
    assert_int_equal(matches, described.count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_has_each_check_in_order_and_no_other),
        cmocka_unit_test(the_manual_has_each_message_and_each_is_found_alone),
        cmocka_unit_test(openapi_has_each_route_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
