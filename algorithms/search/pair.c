/* Two ranks that reach each other only through relays, such as GPUs without peer access, can each
 * send to the other at once and both add. That has half the steps of a sum and its way back. */
#include "algorithms/search/search.h"
#include "algorithms/timed/timed.h"
#include "ir/verify.h"

static enum tutti_status add_sends(struct tutti_algorithm *allreduce,
                                   const struct tutti_algorithm *allgather, struct tutti_error *err)
{
    for (int step = 0; step < allgather->step_count; step++)
        for (size_t i = 0; i < allgather->steps[step].send_count; i++) {
            struct tutti_route route =
                tutti_send_route(allgather, &allgather->steps[step].sends[i]);
            bool arrives = allgather->topology->nodes[route.destination].kind == TUTTI_NODE_RANK;
            TUTTI_TRY(tutti_algorithm_add_send(
                allreduce, step, arrives ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, 0, &route, err));
        }
    return TUTTI_OK;
}

enum tutti_status tutti_search_pair(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_routes *routes = search->problem.routes;
    struct tutti_timed_request request = {.problem = {routes, TUTTI_ALLGATHER, .root = 0},
                                          .chunks = 1,
                                          .steps = search->bounds.steps.steps,
                                          .least_cost = 1,
                                          .effort = search->budget->engine_effort};
    struct tutti_algorithm *allgather = NULL, *allreduce = NULL;
    if (tutti_search_ranks(search) == 2 && request.steps > 1)
        TUTTI_TRY(tutti_timed_build(&request, &allgather, err));
    if (!allgather)
        return TUTTI_OK;
    enum tutti_status status =
        tutti_algorithm_create("pair", routes->topology, TUTTI_ALLREDUCE, 0, 1, &allreduce, err);
    if (status == TUTTI_OK)
        status = add_sends(allreduce, allgather, err);
    tutti_algorithm_destroy(allgather);
    TUTTI_TRY(tutti_algorithm_deliver(status, allreduce, &allreduce, err));
    /* It is invalid if both values would be in one relay at once. */
    status = tutti_algorithm_verify(allreduce, err);
    if (status == TUTTI_OK)
        return tutti_pool_offer(&search->pool, allreduce, "pair", err);
    tutti_algorithm_destroy(allreduce);
    return status == TUTTI_ERR_INVALID ? TUTTI_OK : status;
}
