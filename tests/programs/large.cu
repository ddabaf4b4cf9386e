/* The pipeline, with an image that takes many packets. */
#include "pipeline.cu"

__device__ char table[1 << 20] = "#$}*";
