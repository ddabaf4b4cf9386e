/* What a line of a log says of its own weight. */
#pragma once

enum severity { SAYS_NOTHING, WARNS, FAILS };

/* Takes its words in lower case, with a space between. */
enum severity severity_of(const char *words);
