/* Gives a program what a login through ssh would: the limits of limits.conf, and the variables of /etc/environment.
 * PAM's own modules read those. */
#pragma once

/* For root, before it takes on the account. Sets our limits, and our variables behind LOGIN_PREFIX. Returns null, or
 * what failed. */
const char *login_apply(const char *user);
