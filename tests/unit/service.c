/* Reading a service's files, and the settings under which it is debugged. */
#include "worker/service/service.h"
#include "probe/unit.h"
#include "unit.h"

static void service_free(struct service *service) {
    strv_free(&service->commands);
    strv_free(&service->properties);
    free(service->watchdog);
}
#define AUTO_SERVICE CLEANUP(service_free)

TEST(a_units_files_are_read_as_systemd_reads_them) {
    AUTO_SERVICE struct service service = {0};
    service_parse("[Unit]\nExecStart=/no\n[Service]\nExecStart=/old\nWatchdogSec=3\n", &service);
    service_parse(
        "\xef\xbb\xbf[Service]\r\n ExecStart = \r\n#ExecStart=/no\r\nExecStart=-/a b=c \\\r\n; note\r\n  d\r\n"
        "ExecStart=/e \\\\\nExecStartPre=/no\nExecStart=/f \\",
        &service);
    assert_int_equal(service.commands.count, 3);
    assert_string_equal(service.commands.items[0], "-/a b=c    d");
    assert_string_equal(service.commands.items[1], "/e \\\\");
    assert_string_equal(service.commands.items[2], "/f");
    assert_string_equal(service.watchdog, "3");
}

TEST(only_the_wanted_command_is_held_and_it_keeps_its_marks) {
    AUTO_SERVICE struct service service = {0};
    AUTO_BUFFER struct buffer text = {0};
    service_parse("[Service]\nExecStart=/bin/true\nExecStart=@+/opt/app name %i $MORE\nExecStart=-/bin/false\n",
                  &service);
    service_override(&service, &(struct service_changes){.hold = "/hold", .wanted = "app"}, &text);
    assert_non_null(strstr(text.data, "ExecStart=\nExecStart=/bin/true\nExecStart=-+/hold none named /opt/app name %i "
                                      "$MORE\nExecStart=-/bin/false\n"));
    assert_null(strstr(text.data, "WATCHDOG_USEC"));
}

TEST(times_are_read_in_systemds_forms) {
    static const struct {
        const char *text;
        uint64_t microseconds;
    } rows[] = {{"30", 30000000},
                {"1min 30s", 90000000},
                {"1m30sec", 90000000},
                {"2.5 s", 2500000},
                {"500ms", 500000},
                {"infinity", 0},
                {"0", 0},
                {"", 0},
                {NULL, 0}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_int_equal(unit_microseconds(rows[i].text), rows[i].microseconds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_units_files_are_read_as_systemd_reads_them),
        cmocka_unit_test(only_the_wanted_command_is_held_and_it_keeps_its_marks),
        cmocka_unit_test(times_are_read_in_systemds_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
