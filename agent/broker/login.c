#include "login.h"

#include <security/pam_appl.h>
#include <unistd.h>

#include "base/memory.h"
#include "wire/job.h"

#define SERVICE "jetson-debug"

static int say_nothing(UNUSED int count, UNUSED const struct pam_message **messages,
                       UNUSED struct pam_response **answers, UNUSED void *context) {
    return PAM_CONV_ERR;
}

const char *login_apply(const char *user) {
    pam_handle_t *pam = NULL;
    /* Without our file PAM would take its default, which opens a whole session of logind's. */
    if (geteuid() != 0 || access("/etc/pam.d/" SERVICE, F_OK) < 0)
        return NULL;
    int r = pam_start(SERVICE, user, &(struct pam_conv){say_nothing, NULL}, &pam);
    if (r == PAM_SUCCESS)
        r = pam_open_session(pam, PAM_SILENT);
    for (char **variable = r == PAM_SUCCESS ? pam_getenvlist(pam) : NULL; variable && *variable; variable++)
        putenv(xformat(LOGIN_PREFIX "%s", *variable));
    return r == PAM_SUCCESS ? NULL : pam_strerror(pam, r);
}
