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

TEST(any_bytes_survive_the_shell_and_print_safely) {
    uint64_t seed = 1;
    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *text = random_text(&seed, i % 2 ? NULL : "'\"\\$`\n *~a");
        AUTO_FREE char *quoted = shell_quote(text);
        AUTO_FREE char *script = xformat("printf %%s %s", quoted);
        AUTO_BUFFER struct buffer output = {0};
        assert_int_equal(
            spawn_capture((struct spawn){.argv = (char *[]){"/bin/sh", "-c", script, NULL}}, NULL, 10000, &output), 0);
        assert_string_equal(buffer_text(&output), text);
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
                           SAVED("\xfe\xff\0a\0\n\0\xfc\xd8\x3d\xde\x00\0 \0\n\0z")};
    for (size_t i = 0; i < COUNT(texts); free(texts[i++]))
        assert_string_equal(texts[i], "a\n\xc3\xbc\xf0\x9f\x98\x80 \nz");
    AUTO_FREE char *latin = SAVED("# J\xfcrgen\n");
    assert_string_equal(latin, "# J\xfcrgen\n");
    assert_null(SAVED("a\0\n\0z\0"));
    assert_null(SAVED("abc\0def"));
    assert_null(SAVED("\0\0\0\0"));
}

TEST(every_form_of_the_banner_gives_both_versions) {
    static const char *const rows[][3] = {
        {"NVIDIA (R) CUDA Debugger\n10.2 release\nPortions Copyright (C) 2007\nGNU gdb (GDB) 7.12\n", "10.2", "7.12"},
        {"NVIDIA (R) CUDA gdbserver\n11.2 release\nGNU gdbserver (GDB) 8.3.1\nCopyright (C) 2019", "11.2", "8.3"},
        {"NVIDIA (R) CUDA Debugger\nCUDA Toolkit 12.2 release\nGNU gdb (GDB) 12.1", "12.2", "12.1"},
        {"warning 1.2\nNVIDIA (R) cuda-gdb 12.9\nBased on GNU gdb 14.2\nCopyright (C) 2023", "12.9", "14.2"},
        {"GNU gdb (Ubuntu 8.1.1-0ubuntu1) 8.1.1", "unknown", "8.1"},
        {"GNU gdb (Arm GNU Toolchain 13.2.rel1 (Build arm-13.7)) 13.2.90", "unknown", "13.2"},
        {"GNU gdb (GDB) Fedora Linux 14.2-1.fc39", "unknown", "14.2"},
        {"sh: 1: not found", "unknown", "unknown"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_string_equal(RELEASE(traits_read(rows[i][0]).release), rows[i][1]);
        assert_string_equal(RELEASE(traits_read(rows[i][0]).gdb), rows[i][2]);
    }
}

TEST(a_debugger_can_do_what_its_gdb_can_and_knows_the_processors_that_it_names) {
    struct gdb_traits unknown = traits_read("NVIDIA (R) CUDA Debugger\n12.2 release\n");
    struct gdb_traits old = traits_read("GNU gdbserver (GDB) 8.3.1\nThis gdbserver was configured as \"aarch64-elf\"");
    struct gdb_traits native = traits_read("GNU gdb (GDB) 13.1\nset architecture i386:x86-64\n");
    assert_false(unknown.starti || unknown.unix_sockets || unknown.compares_programs || !unknown.software_preemption);
    assert_true(old.starti && old.unix_sockets && !old.compares_programs && old.arm64 && !old.x86_64);
    assert_true(native.compares_programs && traits_know(&native, "x86-64") && traits_know(&native, NULL));
    assert_false(traits_know(&native, "aarch64") || native.software_preemption);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_survive_the_shell_and_print_safely),
        cmocka_unit_test(a_normal_path_never_climbs),
        cmocka_unit_test(text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(every_form_of_the_banner_gives_both_versions),
        cmocka_unit_test(a_debugger_can_do_what_its_gdb_can_and_knows_the_processors_that_it_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
