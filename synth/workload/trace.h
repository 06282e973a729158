/* Traces of the PyTorch profiler, as Kineto writes them for one rank. */
#ifndef TUTTI_SYNTH_WORKLOAD_TRACE_H
#define TUTTI_SYNTH_WORKLOAD_TRACE_H

#include "synth/workload/workload.h"

bool tutti_trace_is_one(const char *text, size_t length);
enum tutti_status tutti_trace_read(const char *text, size_t length, struct tutti_workload *workload,
                                   struct tutti_error *err);

#endif
