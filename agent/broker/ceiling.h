/* The most that a token without root can get. */
#pragma once

#include "wire/grant.h"

/* Whether the advice is the account's own rights, with no more added than groups that the GPU's nodes name. */
bool advice_is_modest(const struct advice *advice, const struct rights *account);
