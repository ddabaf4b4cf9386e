/* The session's temporary folder, and the files in it by which a program is started. */
#pragma once

#include "job.h"

/* Makes the folder unless it is there, and the program's alias. */
bool session_make_folder(struct session_job *job);
/* Gives the program a terminal apart from the session's own. */
bool session_open_terminal(struct terminal *terminal);
/* Writes the file from which the wrapper starts the program. */
bool session_describe_launch(struct session_job *job, const struct launch_files *files);
/* True for 0. For a negative errno, it refuses because of the folder. */
bool session_check_folder(int error);
