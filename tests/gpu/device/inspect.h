/* The answers to those requests that read or write grids, warps, registers and memory. */
#pragma once

#include "requests.h"

uint32_t answer_device_info_sizes(struct request *request);
uint32_t answer_device_info(struct request *request);
uint32_t answer_faulted_sms(struct request *request);
uint32_t answer_valid_warps(struct request *request);
uint32_t answer_broken_warps(struct request *request);

/* For these two, the constant is the size of the structure, which has grown at its end from release to release. */
uint32_t answer_grid_info(struct request *request);
uint32_t answer_warp_state(struct request *request);
uint32_t answer_grid_status(struct request *request);
uint32_t answer_grid_id(struct request *request);
uint32_t answer_block_index(struct request *request);
uint32_t answer_thread_index(struct request *request);
uint32_t answer_lanes(struct request *request);
uint32_t answer_pc(struct request *request);
uint32_t answer_exception(struct request *request);

uint32_t answer_register(struct request *request);
uint32_t answer_registers(struct request *request);
uint32_t answer_write_register(struct request *request);
/* For these two, the constant is an enum memory. */
uint32_t answer_read(struct request *request);
uint32_t answer_write(struct request *request);
