/* Capture and replay. A graph keeps its nodes in the order they were added, which respects every
 * dependency, and replays them on one stream. */
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/cuda/emulator/emulator.h"

#define MAX_CAPTURED_STREAMS 16

struct graph {
    struct commands nodes;
    void *last_node;
    uint64_t id;
    int users;
    struct stream *streams[MAX_CAPTURED_STREAMS];
    int stream_count;
};

static _Thread_local int capture_mode, strict_captures;

int check_unsafe_call(void)
{
    CHECK(check_context());
    return strict_captures && capture_mode != TUTTI_CU_STREAM_CAPTURE_MODE_RELAXED
               ? CAPTURE_UNSUPPORTED
               : 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return 0;
}

void capture_add(struct graph *graph, struct command *command)
{
    STAILQ_INSERT_TAIL(&graph->nodes, command, link);
    graph->last_node = command;
}

static int join(struct graph *graph, struct stream *stream)
{
    if (stream->capture == graph)
        return 0;
    if (stream->capture || stream == &stream->gpu->legacy ||
        graph->stream_count == MAX_CAPTURED_STREAMS)
        return CAPTURE_ISOLATION;
    graph->streams[graph->stream_count++] = stream;
    stream->capture = graph;
    return 0;
}

int cuStreamBeginCapture_v2(void *stream, int mode)
{
    static _Atomic uint64_t next_id;
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph || mode == TUTTI_CU_STREAM_CAPTURE_MODE_RELAXED)
        abort();
    STAILQ_INIT(&graph->nodes);
    graph->id = ++next_id;
    graph->users = 1;
    int result = join(graph, stream_of(stream));
    if (result)
        free(graph);
    else
        strict_captures++;
    return result;
}

int cuStreamEndCapture(void *stream, void **handle)
{
    struct graph *graph = *handle = stream_of(stream)->capture;
    if (!graph)
        return INVALID_VALUE;
    while (graph->stream_count)
        graph->streams[--graph->stream_count]->capture = NULL;
    strict_captures--;
    return 0;
}

int cuStreamGetCaptureInfo_v2(void *stream, int *state, uint64_t *id, void **handle,
                              void *const **last_nodes, size_t *last_count)
{
    struct graph *graph = stream_of(stream)->capture;
    *state = graph ? TUTTI_CU_STREAM_CAPTURE_STATUS_ACTIVE : TUTTI_CU_STREAM_CAPTURE_STATUS_NONE;
    if (graph && id)
        *id = graph->id;
    if (graph && handle) {
        *handle = graph;
        *last_nodes = &graph->last_node;
        *last_count = graph->last_node != NULL;
    }
    return 0;
}

static struct command *event_command(int kind, void *event)
{
    struct command *command = command_create(kind, 0);
    command->event = event;
    return command;
}

int cuEventRecord(void *event, void *stream)
{
    if (((struct event *)event)->gpu != stream_of(stream)->gpu)
        return INVALID_HANDLE;
    if (!stream_of(stream)->capture)
        return submit(stream, event_command(RECORD, event));
    ((struct event *)event)->capture = stream_of(stream)->capture;
    return 0;
}

int cuStreamWaitEvent(void *stream, void *event, unsigned flags)
{
    struct graph *capture = ((struct event *)event)->capture;
    if (capture)
        return join(capture, stream_of(stream));
    if (!stream_of(stream)->capture != !flags)
        return CAPTURE_ISOLATION;
    return submit(stream, event_command(WAIT, event));
}

int cuGraphAddEventRecordNode(void **node, void *handle, void *const *after, size_t count,
                              void *event)
{
    struct graph *graph = handle;
    struct command *record = *node = event_command(RECORD, event);
    STAILQ_INSERT_TAIL(&graph->nodes, record, link);
    return cuGraphAddDependencies(graph, after, node, count);
}

/* Only for a node that nothing follows. */
int cuGraphAddDependencies(void *handle, void *const *from, void *const *to, size_t count)
{
    struct graph *graph = handle;
    struct command *earlier = from[0], *later = to[0];
    if (count != 1 || later->kind != RECORD)
        return NOT_SUPPORTED;
    STAILQ_REMOVE(&graph->nodes, later, command, link);
    STAILQ_INSERT_AFTER(&graph->nodes, earlier, later, link);
    return 0;
}

int cuGraphRemoveDependencies(void *graph, void *const *from, void *const *to, size_t count)
{
    return graph && from[0] && to[0] && count == 1 ? 0 : INVALID_VALUE;
}

int cuGraphInstantiateWithFlags(void **replay, void *graph, unsigned long long flags)
{
    ((struct graph *)graph)->users++;
    *replay = graph;
    return flags ? NOT_SUPPORTED : 0;
}

int cuGraphUpload(void *replay, void *stream)
{
    return replay && !stream_of(stream)->capture ? 0 : INVALID_VALUE;
}

int cuGraphLaunch(void *replay, void *stream)
{
    const struct command *node;
    pthread_mutex_lock(&emulator_lock);
    STAILQ_FOREACH (node, &((struct graph *)replay)->nodes, link) {
        size_t argument_bytes = node->kernel ? node->kernel->argument_bytes : 0;
        struct command *copy = command_create(node->kind, argument_bytes);
        enqueue(stream_of(stream), memcpy(copy, node, sizeof *node + argument_bytes));
    }
    pthread_mutex_unlock(&emulator_lock);
    return 0;
}

int cuGraphDestroy(void *handle)
{
    struct graph *graph = handle;
    if (--graph->users)
        return 0;
    for (struct command *node; (node = STAILQ_FIRST(&graph->nodes)); free(node))
        STAILQ_REMOVE_HEAD(&graph->nodes, link);
    free(graph);
    return 0;
}

int cuGraphExecDestroy(void *replay)
{
    return cuGraphDestroy(replay);
}
