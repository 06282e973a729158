/* An engine builds algorithms, or decides whether one exists with given chunks, steps and rounds.
 * algorithms/table.h lists them. Wherever one is chosen, NULL means "auto", which uses them all. */
#ifndef TUTTI_ALGORITHMS_ENGINE_H
#define TUTTI_ALGORITHMS_ENGINE_H

#include "algorithms/instance.h"
#include "ir/bounds.h"

/* Asks an engine for good algorithms, and leaves the chunks, steps and rounds to it. */
struct tutti_engine_request {
    struct tutti_problem problem;
    const struct tutti_budget *budget;
    /* Stop on reaching bounds->cost.cost. No algorithm has fewer than bounds->steps.steps. */
    const struct tutti_bounds *bounds;
    int max_steps;  /* or 0 for the least pipelined cost, in as few steps as come easily */
    int max_chunks; /* or 0 for as many as the cost needs and memory allows */
    bool hurried;   /* one of many searches: spend tenths of a second rather than tens of seconds */
    /* The result will be reversed into a reduction, so a relay may pass a chunk on only once. */
    bool for_reduction;
    /* The engine for lists of blocks makes one run of a whole search. It wants to know whether the
     * goal is the fewest steps, or has a use for algorithms that are shorter but dearer. It raises
     * `raised_bound`, which is the cost of `bounds`, as it goes. */
    bool wants_fewest, wants_shorter;
    struct tutti_cost_bound *raised_bound;

    /* The best that the search holds within these limits, which `offer` keeps up to date. The steps
     * are 0 while it holds nothing. */
    int best_steps;
    struct tutti_fraction best_cost;

    /* Takes over a finished algorithm, even on failure. Call it from the thread that called
     * `build`. */
    enum tutti_status (*offer)(struct tutti_engine_request *request,
                               struct tutti_algorithm *algorithm, struct tutti_error *err);
    void *search; /* the caller's own state, for `offer` */
};

#define TUTTI_BUILDS(collective) (1U << (collective))

/* An engine sets one of `decide`, `build` and `build_fixed`, and the fields that follow that one.
 */
struct tutti_engine {
    const char *name; /* for --engine, and to record in a file which engine made it */

    /* Answers one instance, or gives up when the attempt's effort is spent. It cannot be stopped
     * sooner, which is why encoders/race.h runs it in a process of its own. */
    enum tutti_status (*decide)(const struct tutti_attempt *attempt, struct tutti_answer *answer,
                                struct tutti_error *err);
    bool is_complete;       /* enough effort decides any instance, so it can also serve --goal */
    bool is_instant;        /* it takes so little effort that none is charged for it */
    const char *proof_name; /* how claims of optimality name it; NULL if it never refutes */

    /* Offers any number of algorithms. Finding none is not a failure, nor is a spent budget.
     * TUTTI_ERR_UNSUPPORTED says why it does not apply. It may run in several threads at once. */
    enum tutti_status (*build)(struct tutti_engine_request *request, struct tutti_error *err);
    /* TUTTI_BUILDS bits. The search itself derives reduce, reducescatter and gather from their
     * duals, and allreduces from two halves. */
    unsigned collectives;
    bool is_slow; /* it runs after the others, once the cost bound has been tightened */

    /* Builds a classic: a textbook algorithm, such as a ring, which needs no bounds and no search.
     * TUTTI_ERR_UNSUPPORTED says why it has no form for this collective or machine, and
     * TUTTI_ERR_TIMEOUT that the budget, which may be NULL, was spent. */
    enum tutti_status (*build_fixed)(const struct tutti_problem *problem,
                                     const struct tutti_budget *budget,
                                     struct tutti_algorithm **out, struct tutti_error *err);
    const char *summary;
    int ring_search_ratio; /* roughly, the time to find its rings over the time to make its sends */
    bool is_ring;
    bool follows_rails;      /* it works within hosts, and between them along every rail */
    bool has_rail_form;      /* across hosts, a variant that follows rails replaces it */
    bool aggregates;         /* it reduces or multicasts in aggregators */
    bool reduces_everywhere; /* in its allreduce, every rank reduces the whole message */
    /* Whether the runtime should still build it on many ranks: for gather, scatter and alltoall,
     * and for the other collectives. */
    bool scales_for_flows, scales;
};

static inline bool tutti_engine_is_classic(const struct tutti_engine *engine)
{
    return engine && engine->build_fixed;
}

static inline const char *tutti_engine_name(const struct tutti_engine *engine)
{
    return engine ? engine->name : "auto";
}

/* The hooks through which the solvers of encoders/ join a search. Wherever they are asked for, NULL
 * means that there are none. The search then starts no process, and bounds costs only by cuts. */
struct tutti_solvers {
    /* The engines that they add to the table, which end with NULL. */
    const struct tutti_engine *const *engines;
    /* Two of those engines: the one that refutes by arithmetic alone, and the local search. */
    const struct tutti_engine *bounds, *local;
    /* As tutti_portfolio_decide(). */
    enum tutti_status (*decide)(const struct tutti_instance *instance,
                                const struct tutti_engine *only, int64_t effort,
                                const struct tutti_budget *budget, struct tutti_answer *answer,
                                struct tutti_error *err);
    /* As tutti_bound_tighten(). */
    enum tutti_status (*tighten)(const struct tutti_problem *problem,
                                 const struct tutti_budget *budget, int64_t effort,
                                 const struct tutti_fraction *reached,
                                 struct tutti_cost_bound *bound, struct tutti_error *err);
};

/* The rows of the table, without the solvers'. It ends with NULL. */
extern const struct tutti_engine *const tutti_engines[];

/* Finds the engine that a user named, or gives TUTTI_ERR_INPUT with a suggestion. */
enum tutti_status tutti_engine_parse(const char *text, const struct tutti_solvers *solvers,
                                     const struct tutti_engine **out, struct tutti_error *err);
/* The same, among the engines that can search for a goal. The classics are not among them. */
enum tutti_status tutti_engine_parse_for_goal(const char *text, const struct tutti_solvers *solvers,
                                              const struct tutti_engine **out,
                                              struct tutti_error *err);

#endif
