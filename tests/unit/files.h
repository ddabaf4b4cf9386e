/* For tests that work on files. Each starts in an empty folder of its own. */
#pragma once

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/scratch.h"
#include "unit.h"

static struct scratch home;

static inline int enter_folder(UNUSED void **state) {
    return scratch_make(&home) < 0 || chdir(home.path) < 0;
}

static inline int leave_folder(UNUSED void **state) {
    scratch_remove(&home);
    return chdir("/");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

/* With its folders. */
static inline void save(const char *path, const char *text) {
    AUTO_FREE char *whole = path_absolute(path);
    AUTO_FREE char *folder = path_folder(whole);
    assert_true(access(folder, F_OK) == 0 || folder_make(folder, 0755) == 0);
    assert_int_equal(file_write(whole, 0644, text), 0);
}

/* The words have a | between them. */
static inline void assert_words(const struct strv *list, const char *wanted) {
    AUTO_FREE char *joined = strv_join(list, "|");
    assert_string_equal(joined, wanted);
}
