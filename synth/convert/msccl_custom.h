/* MSCCL XML does not say what a custom collective should do. This takes it to be what the program
 * does: each output is a chunk, whose contributors are the inputs that were summed into it. */
#ifndef TUTTI_SYNTH_CONVERT_MSCCL_CUSTOM_H
#define TUTTI_SYNTH_CONVERT_MSCCL_CUSTOM_H

#include "synth/convert/msccl_order.h"

/* The XML has no sizes either, so each of its chunks is given this one. */
#define TUTTI_MSCCL_CHUNK_BYTES (64 << 10)

/* Sets the program's `list`, `chunks` and `ends`. TUTTI_ERR_INPUT if no list of blocks can say what
 * it does, and TUTTI_ERR_INVALID if it cannot be run or puts out what nothing wrote. */
enum tutti_status tutti_msccl_infer_collective(struct tutti_msccl_program *program,
                                               struct tutti_msccl_fifo fifo,
                                               struct tutti_error *err);

#endif
