/* Finds the code for our GPU in what a program gives the driver to load. */
#pragma once

#include "base/buffer.h"

/* Takes a cubin, a fat binary that is not compressed, or PTX, which NVIDIA's ptxas compiles. Returns a CUDA result. */
int image_to_cubin(const char *image, struct buffer *cubin);
