/* The state and the stages of one search for one collective. Only this folder uses them. */
#ifndef TUTTI_ALGORITHMS_SEARCH_SEARCH_H
#define TUTTI_ALGORITHMS_SEARCH_SEARCH_H

#include "algorithms/classic.h"

#include "algorithms/search/pool.h"
#include "ir/claims.h"

/* The caller sets the first three fields, and must close the search even after a failure. */
struct tutti_search {
    struct tutti_problem problem;
    const struct tutti_goal *goal;
    const struct tutti_budget *budget;

    struct tutti_bounds bounds;
    struct tutti_pool pool;
    struct tutti_subnetworks subnetworks;   /* for the classics */
    struct tutti_solver_proof fewest_steps; /* that the shortest in the pool is optimal */
    struct tutti_routes *reversed;          /* for the collectives that are made from their duals */
};

/* Finds the step bound and the tightest cut. */
enum tutti_status tutti_search_open(struct tutti_search *search, struct tutti_error *err);
void tutti_search_close(struct tutti_search *search);

/* Takes what the goal asks for out of the pool, which is not empty, and gives it its claims. */
enum tutti_status tutti_search_take_winners(struct tutti_search *search, struct tutti_winners *out,
                                            struct tutti_error *err);

/* Runs those of the stages below that the goal calls for. */
enum tutti_status tutti_search_run_stages(struct tutti_search *search, struct tutti_error *err);

/* Each of these stages adds to the pool, and does nothing once the budget is spent. */
enum tutti_status tutti_search_classic(struct tutti_search *search,
                                       const struct tutti_engine *classic, struct tutti_error *err);
enum tutti_status tutti_search_classics(struct tutti_search *search, struct tutti_error *err);
/* For a timed goal, after the classics: their forms without some links. */
enum tutti_status tutti_search_pruned_classics(struct tutti_search *search,
                                               struct tutti_error *err);
enum tutti_status tutti_search_build(struct tutti_search *search, struct tutti_error *err);
/* Takes the place of the last for half of an allreduce, under a budget that limits each run of an
 * engine. */
enum tutti_status tutti_search_build_half_quickly(struct tutti_search *search,
                                                  struct tutti_error *err);
/* For an allreduce under such a budget. It does nothing unless there are two ranks. */
enum tutti_status tutti_search_pair(struct tutti_search *search, struct tutti_error *err);
/* After a build, for any collective but allreduce. */
enum tutti_status tutti_search_timed(struct tutti_search *search, struct tutti_error *err);
/* On a small machine, looks for algorithms that are as good but load their steps more evenly. */
enum tutti_status tutti_search_even_out(struct tutti_search *search, struct tutti_error *err);
/* Allreduce as reducescatter then allgather, and as reduce then broadcast. */
enum tutti_status tutti_search_chains(struct tutti_search *search, struct tutti_error *err);
/* Allreduce with some chunks through aggregators and the others past them. */
enum tutti_status tutti_search_blends(struct tutti_search *search, struct tutti_error *err);
enum tutti_status tutti_search_classics_under_tree(struct tutti_search *search,
                                                   struct tutti_error *err);
/* Runs the whole search for a list of blocks. */
enum tutti_status tutti_search_list(struct tutti_search *search, struct tutti_error *err);
/* Runs the whole search for a goal that has a summation tree. */
enum tutti_status tutti_search_under_tree(struct tutti_search *search, struct tutti_error *err);
/* Runs the whole search with one engine that decides instances. */
enum tutti_status tutti_search_by_solver(struct tutti_search *search,
                                         const struct tutti_engine *solver,
                                         struct tutti_error *err);
/* On a small machine, gives the solvers a brief try at beating the pool. It starts processes. */
enum tutti_status tutti_search_polish(struct tutti_search *search, struct tutti_error *err);

/* Hands over each form of the goal's engine, which is a classic. A spent budget is no failure. */
enum tutti_status tutti_search_forms(const struct tutti_problem *problem,
                                     const struct tutti_goal *goal,
                                     const struct tutti_budget *budget,
                                     struct tutti_form_taker taker, struct tutti_error *err);

typedef enum tutti_status tutti_search_stage(struct tutti_search *search, struct tutti_error *err);
/* Runs the stage on only the routes of least latency, unless those are all, or too few. */
enum tutti_status tutti_search_on_low_latency_routes(struct tutti_search *search,
                                                     tutti_search_stage *stage,
                                                     struct tutti_error *err);

/* Whether some links deliver so little of their stated rates that those are a poor guide. */
bool tutti_search_mixes_rates(const struct tutti_search *search);
/* If so, this runs the stage for bandwidth on links that have about their real rates. */
enum tutti_status tutti_search_at_real_rates(struct tutti_search *search, tutti_search_stage *stage,
                                             struct tutti_error *err);

/* Raises the cost bound by LP duals, unless it has been met. */
enum tutti_status tutti_search_tighten(struct tutti_search *search, bool thoroughly,
                                       struct tutti_error *err);
/* Whether an algorithm of at most that many steps (0 for any) meets the cost bound. */
bool tutti_search_meets_bound(const struct tutti_search *search, int max_steps);
/* Shows what is about to be tried, and how things stand. */
void tutti_search_report(const struct tutti_search *search, const char *activity);

static inline int tutti_search_ranks(const struct tutti_search *search)
{
    return search->problem.routes->topology->rank_count;
}

/* An engine that does not apply, meets a limit of size or runs out of time does not fail the
 * search, since another engine may have an answer. */
static inline enum tutti_status tutti_search_skip_if_unable(enum tutti_status status)
{
    return status == TUTTI_ERR_UNSUPPORTED || status == TUTTI_ERR_INPUT ||
                   status == TUTTI_ERR_TIMEOUT
               ? TUTTI_OK
               : status;
}

#endif
