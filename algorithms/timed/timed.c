/* Moves every chunk in pass after pass, at prices that grow steeper, and keeps the best schedule.
 */
#include "algorithms/timed/timed.h"

#include <math.h>

#include "algorithms/timed/policy.h"
#include "algorithms/timed/schedule.h"
#include "support/array.h"

static double objective_of(const struct tutti_timed_schedule *schedule)
{
    double share = schedule->request->pipelined_share, lengths = 0;
    for (int step = 1; step <= schedule->request->steps; step++)
        lengths += tutti_step_loads_length(&schedule->loads, step);
    return share * tutti_step_loads_length(&schedule->loads, 0) + (1 - share) * lengths;
}

/* `progress` goes from 0 to 1. */
static double steepness_at(const struct tutti_timed_schedule *schedule, double progress)
{
    const struct tutti_step_loads *loads = &schedule->loads;
    double rounds = fmax(schedule->request->least_cost * schedule->request->chunks,
                         tutti_step_loads_length(loads, 0));
    double quickest = INFINITY;
    for (int resource = 0; resource < loads->resource_count; resource++)
        quickest = TUTTI_MIN(quickest, loads->times[resource]);
    double doublings = TUTTI_TIMED_FIRST_STEEPNESS +
                       (TUTTI_TIMED_LAST_STEEPNESS - TUTTI_TIMED_FIRST_STEEPNESS) * progress;
    return fmin(doublings / rounds, TUTTI_TIMED_MOST_DOUBLINGS_PER_CHUNK / quickest);
}

/* The blocks take turns, since one that placed all its chunks first would take the best routes. */
static bool move_all(struct tutti_timed_schedule *schedule)
{
    int chunks = schedule->request->chunks, blocks = schedule->chunk_count / chunks;
    int first = tutti_random_below(&schedule->random, blocks);
    for (int i = 0; i < schedule->chunk_count; i++)
        if (schedule->loads.effort > schedule->request->effort ||
            !tutti_timed_schedule_move_chunk(schedule, (first + i) % blocks * chunks + i / blocks))
            return false;
    return true;
}

/* Returns whether it has filled in `best`. */
static bool improve(struct tutti_timed_schedule *schedule, struct tutti_timed_arrival *best)
{
    double least = INFINITY;
    for (int pass = 0; pass < TUTTI_TIMED_MOST_PASSES; pass++) {
        double progress = fmax((double)pass / TUTTI_TIMED_MOST_PASSES,
                               (double)schedule->loads.effort / (double)schedule->request->effort);
        tutti_step_loads_reweigh(&schedule->loads, steepness_at(schedule, progress));
        if (!move_all(schedule))
            break;
        double objective = objective_of(schedule);
        if (objective < least) {
            least = objective;
            memcpy(best, schedule->arrivals,
                   sizeof *best * schedule->chunk_count * schedule->slot_count);
        }
    }
    return least < INFINITY;
}

static enum tutti_status to_algorithm(const struct tutti_timed_schedule *schedule,
                                      const struct tutti_timed_arrival *arrivals,
                                      struct tutti_algorithm **out, struct tutti_error *err)
{
    const struct tutti_problem *problem = &schedule->request->problem;
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_create(TUTTI_TIMED_NAME, problem->routes->topology,
                                     problem->collective, problem->root, schedule->request->chunks,
                                     &algorithm, err));
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < schedule->chunk_count * schedule->slot_count; i++)
        if (arrivals[i].route != TUTTI_NONE)
            status = tutti_algorithm_add_send(algorithm, arrivals[i].step - 1, TUTTI_SEND_COPY,
                                              i / schedule->slot_count,
                                              &problem->routes->routes[arrivals[i].route], err);
    return tutti_algorithm_deliver(status, algorithm, out, err);
}

enum tutti_status tutti_timed_build(const struct tutti_timed_request *request,
                                    struct tutti_algorithm **out, struct tutti_error *err)
{
    struct tutti_timed_schedule schedule;
    struct tutti_timed_arrival *best = NULL;
    enum tutti_status status = tutti_timed_schedule_open(&schedule, request, err);
    *out = NULL;
    if (status == TUTTI_OK &&
        !(best =
              tutti_array_create((size_t)schedule.chunk_count * schedule.slot_count, sizeof *best)))
        status = tutti_fail_memory(err, "timing sends");
    if (status == TUTTI_OK && improve(&schedule, best))
        status = to_algorithm(&schedule, best, out, err);
    free(best);
    tutti_timed_schedule_close(&schedule);
    return status;
}
