/* What one event of a PyTorch trace says about a collective. */
#ifndef TUTTI_SYNTH_WORKLOAD_TRACE_EVENT_H
#define TUTTI_SYNTH_WORKLOAD_TRACE_EVENT_H

#include "support/json.h"
#include "synth/workload/workload.h"

/* A call leaves up to three events, which say less and less about it. */
enum tutti_trace_source {
    TUTTI_TRACE_RECORD,     /* "record_param_comms", with its group and its size */
    TUTTI_TRACE_KERNEL,     /* the same on its kernel, which is all that a CUDA graph leaves */
    TUTTI_TRACE_ANNOTATION, /* "nccl:all_reduce", with the shapes of its inputs */
};
#define TUTTI_TRACE_SOURCE_COUNT 3

struct tutti_trace_call {
    enum tutti_operation_class class;
    enum tutti_trace_source source;
    enum tutti_collective collective;
    double bytes;          /* negative if it does not say */
    bool is_one_rank_only; /* `bytes` must still be multiplied by the size of the group */
};

struct tutti_trace_call tutti_trace_event_call(const json_t *event);

/* The ranks of a record's or a kernel's group, which `args` describe with the help of the trace's
 * "pg_config". `ranks` has room for `most`. Returns their number, or 0 if they cannot be told. */
int tutti_trace_event_ranks(const json_t *args, const json_t *configs, int most, int *ranks);

static inline const char *tutti_trace_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

#endif
