/* The agent's usual ports. The socket units name them too. */
#pragma once

enum { HTTP_PORT = 8345, HTTPS_PORT = 8346 };
