/* Algorithms for one problem, side by side with the classics, NCCL and the lower bound. */
#ifndef TUTTI_SYNTH_COMPARISON_H
#define TUTTI_SYNTH_COMPARISON_H

#include "algorithms/engine.h"
#include "algorithms/nccl/nccl.h"
#include "ir/claims.h"

/* These are bits, so that one argument can name several kinds. */
enum tutti_comparison_entry_kind {
    TUTTI_ENTRY_FILE = 1,
    TUTTI_ENTRY_RING = 2,
    TUTTI_ENTRY_POINT_TO_POINT = 4, /* the other classics that use no aggregator */
    TUTTI_ENTRY_IN_NETWORK = 8,
    TUTTI_ENTRY_CLASSIC = 14,
};

struct tutti_comparison_entry {
    char *name;
    const char *path;                   /* the caller's; NULL for a classic */
    const struct tutti_engine *classic; /* or NULL for a file */
    enum tutti_comparison_entry_kind kind;
    bool is_on_subnetwork; /* a classic that leaves out slow routes */
    bool is_proved;        /* a file that is proved Pareto-optimal */
    int chunks;
    int64_t rounds;
    struct tutti_cost cost;
};

/* Starts all zero. */
struct tutti_comparison {
    struct tutti_comparison_entry *entries;
    size_t count, capacity;
    struct tutti_cost bound; /* no algorithm in `scope` is predicted to be faster */
    struct tutti_claim_scope scope;
    const struct tutti_sum_tree
        *sum_tree; /* the caller's, which the classics must follow; or NULL */
    struct tutti_nccl_machine nccl;
    bool is_list; /* of blocks, for which there are no classics and no model of NCCL */
};

enum tutti_status tutti_comparison_add(struct tutti_comparison *comparison,
                                       const struct tutti_algorithm *algorithm, const char *path,
                                       struct tutti_error *err);
/* Adds the bound, NCCL, and each form of a classic that the model finds fastest at some size.
 * TUTTI_ERR_TIMEOUT when the budget runs out, since a comparison with only some of them would make
 * the files look better than they are. */
enum tutti_status tutti_comparison_add_baselines(struct tutti_comparison *comparison,
                                                 const struct tutti_problem *problem,
                                                 const struct tutti_bounds *bounds,
                                                 const struct tutti_cost_model *model,
                                                 const struct tutti_budget *budget,
                                                 struct tutti_error *err);
void tutti_comparison_free(struct tutti_comparison *comparison);

struct tutti_comparison_best {
    const struct tutti_comparison_entry *entry; /* NULL when there is none of those kinds */
    double time_us;
};

struct tutti_comparison_best tutti_comparison_best(const struct tutti_comparison *comparison,
                                                   unsigned kinds,
                                                   const struct tutti_cost_model *model,
                                                   double message_bytes);

struct tutti_nccl_prediction tutti_comparison_nccl(const struct tutti_comparison *comparison,
                                                   double message_bytes);
/* NCCL's time is that of real hardware, so it says nothing of ours on ideal links. */
static inline bool tutti_comparison_counts_nccl(const struct tutti_cost_model *model)
{
    return !model->has_latency;
}
/* One sentence on how far predicted times can be trusted. */
struct tutti_comparison_sentence {
    char text[200];
};
struct tutti_comparison_sentence tutti_comparison_describe_error(void);

/* A classic has an entry for each of its forms. This returns the form that is fastest at that size,
 * or for a file the entry itself. */
const struct tutti_comparison_entry *
tutti_comparison_fastest_form(const struct tutti_comparison *comparison,
                              const struct tutti_comparison_entry *entry,
                              const struct tutti_cost_model *model, double message_bytes);

/* Whether no other file is as good in both steps and R/C, and better in one. */
bool tutti_comparison_is_on_frontier(const struct tutti_comparison *comparison,
                                     const struct tutti_comparison_entry *entry);

/* NULL, or why its steps, its cost or its time can be below the bound. */
const char *tutti_comparison_why_below_bound(const struct tutti_comparison *comparison,
                                             const struct tutti_comparison_entry *entry);
/* What follows its name in a table: its routes, if it keeps to some. */
const char *tutti_comparison_entry_suffix(const struct tutti_comparison_entry *entry);

/* A table of the entries, with a star on the frontier, and of the bound if there is one. */
void tutti_comparison_print(const struct tutti_comparison *comparison);

#endif
