#include <errno.h>
#include <unistd.h>

#include "auth/key.h"
#include "auth/token.h"
#include "base/file.h"
#include "base/scratch.h"
#include "unit.h"

TEST(a_token_is_stored_as_a_hash_and_any_damage_voids_it) {
    AUTO_SCRATCH struct scratch state_folder = {0};
    AUTO_FREE char *secret = NULL;
    AUTO_FREE char *text = NULL;
    struct token made = {.user = "nvidia", .uid = 1000, .created = "now"};
    struct token found;
    assert_int_equal(scratch_make(&state_folder), 0);
    const char *top = state_folder.path;
    assert_int_equal(token_create(top, &made, &secret), 0);
    assert_int_equal(token_verify(top, secret, &found), 0);
    assert_true(found.uid == 1000 && !found.allow_root);
    assert_int_equal(token_verify(top, made.hash.hex, &found), -ENOENT);

    AUTO_FREE char *path = xformat("%s/tokens/%s", top, made.id);
    assert_int_equal(file_read_text(path, 4096, &text), 0);
    assert_null(strstr(text, secret + 3));
    assert_int_equal(chmod(path, 0660), 0);
    assert_int_equal(token_verify(top, secret, &found), -EPERM);
    for (size_t length = strlen(text) - 1; length-- > 0;) {
        assert_true(chmod(path, 0640) == 0 && truncate(path, (off_t)length) == 0);
        assert_int_equal(token_verify(top, secret, &found), -EBADMSG);
    }
    assert_int_equal(token_revoke(top, "../tokens"), -ENOENT);
    assert_int_equal(token_revoke(top, made.id), 0);
    assert_int_equal(token_verify(top, secret, &found), -ENOENT);
}

static char *pin_in(const char *top) {
    AUTO_KEY gnutls_x509_privkey_t key = NULL;
    assert_int_equal(key_obtain(top, &key), 0);
    return key_pin(key);
}

TEST(the_key_survives_damage_to_either_copy) {
    AUTO_SCRATCH struct scratch state_folder = {0};
    assert_int_equal(scratch_make(&state_folder), 0);
    AUTO_FREE char *first = pin_in(state_folder.path);
    for (int i = 0; i < 3; i++) {
        AUTO_FREE char *path = xformat("%s/tls/key%s.pem", state_folder.path, i % 2 ? ".spare" : "");
        assert_int_equal(truncate(path, 100), 0);
        AUTO_FREE char *again = pin_in(state_folder.path);
        assert_string_equal(again, first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_stored_as_a_hash_and_any_damage_voids_it),
        cmocka_unit_test(the_key_survives_damage_to_either_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
