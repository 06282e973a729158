#include "runtime/comm/comm.h"
#include "tests/runtime/cuda/tests.h"

enum { COUNT = 600 };

static bool sum_in_a_graph(struct rank *rank, size_t count)
{
    void *graph, *replay;
    int32_t *data = ones(rank, count);
    REQUIRE_CUDA(rank, cuStreamBeginCapture_v2, rank->stream,
                 TUTTI_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    REQUIRE_SUCCESS(rank, sum_in_place(rank->comm, data, count, rank->stream));
    REQUIRE_CUDA(rank, cuStreamEndCapture, rank->stream, &graph);
    REQUIRE_CUDA(rank, cuGraphInstantiateWithFlags, &replay, graph, 0);
    REQUIRE_CUDA(rank, cuGraphLaunch, replay, rank->stream);
    REQUIRE(rank, ends_as(rank, data, count, rank->stream, rank->ranks));
    REQUIRE_CUDA(rank, cuGraphExecDestroy, replay);
    REQUIRE_CUDA(rank, cuGraphDestroy, graph);
    return true;
}

static bool has_logged(const struct rank *rank, const char *words, bool expected)
{
    return rank->number != 0 || (strstr(rank->log, words) != NULL) == expected;
}

/* Rank 1 alone forgets its plans, and asks for an estimate, and must still choose like the others.
 */
static bool capture_before_any_call(struct rank *rank)
{
    double us;
    struct tutti_call call = tutti_call_of(TUTTI_ALLREDUCE, COUNT, TUTTI_INT32, TUTTI_SUM, 0);
    call.stream = rank->stream;
    if (rank->number == 1)
        REQUIRE(rank, tutti_comm_predict(rank->comm, &call, &us, NULL) == TUTTI_OK);
    REQUIRE(rank, sum_in_a_graph(rank, COUNT));
    REQUIRE(rank,
            has_logged(rank, "for the classics", true) && has_logged(rank, "all sizes", false));
    const char *captured = tutti_comm_last_call(rank->comm)->algorithm;

    REQUIRE(rank, allreduce(rank, COUNT + 1) && has_logged(rank, "all sizes", true));
    const char *synthesized = tutti_comm_last_call(rank->comm)->algorithm;
    if (rank->number == 1)
        tutti_planner_clear_cache(&rank->comm->planner);
    REQUIRE(rank,
            allreduce(rank, COUNT) && tutti_comm_last_call(rank->comm)->algorithm == captured);
    REQUIRE(rank, sum_in_a_graph(rank, COUNT + 2));
    REQUIRE(rank,
            tutti_comm_last_call(rank->comm)->algorithm == synthesized && synthesized != captured);
    return true;
}

void test_nothing_is_synthesized_in_a_capture(void **state)
{
    job_run(&(struct job){*state, 3, 0, SETTINGS("TUTTI_TOPOLOGY=line:3", "TUTTI_LOG=info"),
                          .body = capture_before_any_call});
}
