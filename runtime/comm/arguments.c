/* Calls that come as a struct tutti_arguments, and the functions of the composed ones. */
#include "runtime/comm/comm.h"

#define MOST_STRUCT_BYTES 1024

_Static_assert((int)TUTTI_CALL_ALLTOALL == TUTTI_ALLTOALL && TUTTI_CALL_SEND == TUTTI_TRANSFER,
               "the public kinds start with the library's own");

enum tutti_status tutti_check_struct_size(const void *given, size_t known_bytes, const char *name,
                                          const char *mistake, struct tutti_error *err)
{
    size_t bytes = *(const size_t *)given;
    if (bytes < known_bytes || bytes > MOST_STRUCT_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the %s %s", name, mistake);
    for (size_t i = known_bytes; i < bytes; i++)
        if (((const char *)given)[i])
            return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                              "the %s sets a field that is newer than this libtutti, %s", name,
                              TUTTI_VERSION);
    return TUTTI_OK;
}

enum tutti_status tutti_arguments_check(const struct tutti_arguments *arguments,
                                        struct tutti_error *err)
{
    if (!arguments)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the arguments are NULL");
    if (arguments->struct_size != sizeof *arguments)
        TUTTI_TRY(tutti_check_struct_size(arguments, sizeof *arguments, "struct tutti_arguments",
                                          "does not have its size in struct_size", err));
    if ((unsigned)arguments->kind > TUTTI_CALL_CUSTOM)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%d is not a kind of call", (int)arguments->kind);
    return TUTTI_OK;
}

static struct tutti_call call_of(const struct tutti_arguments *arguments)
{
    int kind = arguments->kind;
    bool is_transfer = kind >= TUTTI_TRANSFER;
    return (struct tutti_call){.kind = is_transfer ? TUTTI_TRANSFER : kind,
                               .send = arguments->send,
                               .receive = arguments->receive,
                               .count = arguments->count,
                               .type = arguments->type,
                               .op = tutti_kind_reduces(kind) ? arguments->op : TUTTI_SUM,
                               .root =
                                   is_transfer || tutti_kind_has_root(kind) ? arguments->root : 0,
                               .sending = kind == TUTTI_CALL_SEND,
                               .stream = arguments->stream};
}

enum tutti_status tutti_comm_accept_arguments(struct tutti_comm *comm,
                                              const struct tutti_arguments *arguments,
                                              struct tutti_error *err)
{
    return tutti_kind_is_composed(arguments->kind)
               ? tutti_comm_accept_composed(comm, arguments, err)
               : tutti_comm_accept(comm, call_of(arguments), err);
}

enum tutti_result tutti_run(struct tutti_comm *comm, const struct tutti_arguments *arguments)
{
    if (tutti_arguments_check(arguments, NULL) != TUTTI_OK) {
        struct tutti_error *err = tutti_thread_error();
        return tutti_group_submit(comm, tutti_arguments_check(arguments, err), err);
    }
    if (arguments->kind == TUTTI_CALL_BARRIER)
        return tutti_barrier(comm, arguments->stream);
    if (tutti_kind_is_composed(arguments->kind))
        return tutti_comm_run_composed(comm, arguments);
    struct tutti_call call = call_of(arguments);
    return tutti_comm_call(comm, &call);
}

/* Fills in the rest from the parameters that all these functions have. */
#define RUN(kind_, ...)                                                         \
    tutti_comm_run_composed(comm, &(struct tutti_arguments){.kind = (kind_),    \
                                                            .type = type,       \
                                                            .send = send,       \
                                                            .receive = receive, \
                                                            .stream = stream,   \
                                                            __VA_ARGS__})

enum tutti_result tutti_allgatherv(struct tutti_comm *comm, const void *send, void *receive,
                                   const size_t *counts, const size_t *offsets,
                                   enum tutti_type type, void *stream)
{
    return RUN(TUTTI_CALL_ALLGATHERV, .receive_counts = counts, .receive_offsets = offsets);
}

enum tutti_result tutti_gatherv(struct tutti_comm *comm, const void *send, size_t count,
                                void *receive, const size_t *counts, const size_t *offsets,
                                enum tutti_type type, int root, void *stream)
{
    return RUN(TUTTI_CALL_GATHERV, .count = count, .root = root, .receive_counts = counts,
               .receive_offsets = offsets);
}

enum tutti_result tutti_scatterv(struct tutti_comm *comm, const void *send, const size_t *counts,
                                 const size_t *offsets, void *receive, size_t count,
                                 enum tutti_type type, int root, void *stream)
{
    return RUN(TUTTI_CALL_SCATTERV, .count = count, .root = root, .send_counts = counts,
               .send_offsets = offsets);
}

enum tutti_result tutti_reducescatterv(struct tutti_comm *comm, const void *send, void *receive,
                                       const size_t *counts, enum tutti_type type, enum tutti_op op,
                                       void *stream)
{
    return RUN(TUTTI_CALL_REDUCESCATTERV, .op = op, .receive_counts = counts);
}

enum tutti_result tutti_alltoallv(struct tutti_comm *comm, const void *send,
                                  const size_t *send_counts, const size_t *send_offsets,
                                  void *receive, const size_t *receive_counts,
                                  const size_t *receive_offsets, enum tutti_type type, void *stream)
{
    return RUN(TUTTI_CALL_ALLTOALLV, .send_counts = send_counts, .send_offsets = send_offsets,
               .receive_counts = receive_counts, .receive_offsets = receive_offsets);
}

enum tutti_result tutti_custom(struct tutti_comm *comm, const void *send, void *receive,
                               size_t count, enum tutti_type type, enum tutti_op op, int collective,
                               void *stream)
{
    return RUN(TUTTI_CALL_CUSTOM, .count = count, .op = op, .root = collective);
}
