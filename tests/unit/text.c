#include "base/text.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/spawn.h"
#include "probe/debugger.h"
#include "unit.h"

static char *random_text(uint64_t *seed, const char *alphabet) {
    char *text = xzalloc(24);
    for (unsigned i = chance(seed, 23); i-- > 0;)
        text[i] = (char)(alphabet ? alphabet[chance(seed, (unsigned)strlen(alphabet))] : 1 + (int)chance(seed, 255));
    return text;
}

TEST(any_bytes_survive_the_shell_and_percent_encoding_and_print_safely) {
    uint64_t seed = 1;
    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *text = random_text(&seed, i % 2 ? NULL : "'\"\\$`\n *~a");
        AUTO_FREE char *quoted = shell_quote(text);
        AUTO_FREE char *script = xformat("printf %%s %s", quoted);
        AUTO_BUFFER struct buffer output = {0};
        assert_int_equal(
            spawn_capture((struct spawn){.argv = (char *[]){"/bin/sh", "-c", script, NULL}}, NULL, 10000, &output), 0);
        assert_string_equal(buffer_text(&output), text);
        AUTO_FREE char *encoded = percent_encode(text);
        AUTO_FREE char *decoded = percent_decode(encoded);
        assert_string_equal(decoded, text);
        AUTO_FREE char *safe = printable(text);
        assert_true(is_utf8(safe) && !strpbrk(safe, "\n\r\033"));
    }
}

TEST(a_normal_path_never_climbs) {
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *path = random_text(&seed, "../a");
        AUTO_FREE char *normal = path_normal(path);
        AUTO_FREE char *closed = xformat("%s/", normal);
        assert_true(normal[0] == '/' && !strstr(normal, "//") && !strstr(closed, "/../") && !strstr(closed, "/./"));
    }
    AUTO_FREE char *normal = path_normal("/a/bin/../lib//./x.so");
    assert_string_equal(normal, "/a/lib/x.so");
    assert_true(path_is_plain("data/..x") && !path_is_plain("a/../b") && !path_is_plain("/a") && !path_is_plain(""));
}

#define SAVED(bytes) saved_decode(bytes, sizeof(bytes) - 1)

TEST(text_reads_the_same_however_it_was_saved) {
    char *const texts[] = {SAVED("a\n\xc3\xbc\xf0\x9f\x98\x80 \nz"),
                           SAVED("\xef\xbb\xbf"
                                 "a\r\n\xc3\xbc\xf0\x9f\x98\x80\xc2\xa0\rz"),
                           SAVED("\xff\xfe"
                                 "a\0\r\0\n\0\xfc\0\x3d\xd8\x00\xde\xa0\0\r\0z\0"),
                           SAVED("a\0\n\0\xfc\0\x3d\xd8\x00\xde \0\n\0z\0\n"),
                           SAVED("\xfe\xff\0a\0\n\0\xfc\xd8\x3d\xde\x00\0 \0\n\0z"),
                           SAVED("\0a\0\n\0\xfc\xd8\x3d\xde\x00\0 \0\n\0z")};
    for (size_t i = 0; i < COUNT(texts); free(texts[i++]))
        assert_string_equal(texts[i], "a\n\xc3\xbc\xf0\x9f\x98\x80 \nz");
    AUTO_FREE char *latin = SAVED("# J\xfcrgen\n");
    assert_string_equal(latin, "# J\xfcrgen\n");
    assert_null(SAVED("abc\0def"));
    assert_null(SAVED("\0\0\0\0"));
}

TEST(every_form_of_the_banner_gives_its_release) {
    static const char *const rows[][2] = {{"NVIDIA (R) CUDA Debugger\n11.4 release\n", "11.4"},
                                          {"NVIDIA (R) CUDA Debugger\nCUDA Toolkit 12.2 release\n", "12.2"},
                                          {"warning 1.2\nNVIDIA (R) cuda-gdb 12.9\nBased on GNU gdb 14.2", "12.9"},
                                          {"GNU gdbserver (Debian 13.1-3) 13.1", "unknown"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_string_equal(RELEASE(debugger_banner_release(rows[i][0])), rows[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_survive_the_shell_and_percent_encoding_and_print_safely),
        cmocka_unit_test(a_normal_path_never_climbs),
        cmocka_unit_test(text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(every_form_of_the_banner_gives_its_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
