/* What the worker tells the library that it preloads into the server. */
#pragma once

/* For an attach: an empty folder that only the server's account can enter. */
#define GUARD_FOLDER_VARIABLE "JETSON_DEBUG_OWN_TMPDIR"
