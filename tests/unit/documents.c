/* The manual and the API's description, against the tables that the programs run on. It runs in the project's top. */
#include "base/file.h"
#include "base/text.h"
#include "daemon/api/routes.h"
#include "rules/catalogue.h"
#include "rules/signs.h"
#include "unit.h"

static char *manual(void) {
    char *text = NULL;
    assert_int_equal(file_read_text("docs/checks.md", 1 << 20, &text), 0);
    return text;
}

TEST(the_manual_has_each_check_in_order_and_no_other) {
    AUTO_FREE char *text = manual();
    AUTO_STRV struct strv lines = strv_of(text, "\n");
    const struct check *check = catalogue;
    STRV_FOREACH(line, lines)
        if (after_prefix(*line, "### ") && !strchr(*line + 4, ' ')) {
            assert_non_null(check->id);
            assert_string_equal(*line + 4, (check++)->id);
        }
    assert_null(check->id);
}

TEST(the_manual_has_each_message) {
    AUTO_FREE char *text = manual();
    AUTO_STRV struct strv words = strv_of(text, " \n");
    AUTO_FREE char *flowing = strv_join(&words, " ");
    for (const struct sign *sign = signs; sign->text; sign++)
        if (!strstr(flowing, sign->text))
            fail_msg("docs/checks.md lacks \"%s\"", sign->text);
}

/* Each {name} becomes a *, and the two of an upload **. */
static char *as_route(const char *method, const char *path) {
    AUTO_FREE char *pattern = SWAPPED(path, "{id}", "*", "{folder}/{name}", "**");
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
        cmocka_unit_test(the_manual_has_each_message),
        cmocka_unit_test(openapi_has_each_route_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
