#include "base/config.h"
#include "base/saved.h"
#include "unit.h"

TEST(settings_read_the_same_however_they_are_typed) {
    static const char typed[] = "\xef\xbb\xbf; comment\r\n  LISTEN_PORT\t=4000 # why\r\nListen-Root = \"Yes\"\r\n"
                                "toolkit = '/opt/my #1 cuda'\r\nhost-names = a, b c";
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *text = saved_decode(typed, strlen(typed));
    assert_null(config_parse(&config, text));
    assert_int_equal(config.listen_port, 4000);
    assert_true(config.listen_root && config.public_status);
    assert_string_equal(config.toolkits.items[0], "/opt/my #1 cuda");
    assert_int_equal(config.host_names.count, 3);
}

TEST(a_bad_setting_names_its_line) {
    static const char *const rows[][2] = {
        {"\n# x\nlisten-prot = 1", "3: unknown setting: listen-prot = 1"},
        {"listen-port = 70000", "1: expected a port from 1024 to 65535: listen-port = 70000"},
        {"listen-root = maybe", "1: expected yes or no: listen-root = maybe"},
        {"version = 2", "1: this release reads version 1 only: version = 2"},
        {"toolkit = cuda", "1: expected an absolute path: toolkit = cuda"},
        {"[agent]", "1: expected 'name = value': [agent]"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_CONFIG struct config config = {0};
        AUTO_FREE char *fault = config_parse(&config, rows[i][0]);
        assert_string_equal(fault, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_read_the_same_however_they_are_typed),
        cmocka_unit_test(a_bad_setting_names_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
