/* Which algorithm a call runs. Every choice depends only on what all ranks know, so they all choose
 * the same without exchanging a message. */
#ifndef TUTTI_RUNTIME_SELECT_SELECTOR_H
#define TUTTI_RUNTIME_SELECT_SELECTOR_H

#include "ir/routes.h"
#include "runtime/lower/lower.h"
#include "runtime/select/catalogue.h"
#include "runtime/select/host_time.h"
#include "runtime/select/mapping.h"

/* Which rank of the communicator plays each rank of a file. Files for the same hosts and devices
 * share one map. */
struct tutti_rank_map {
    struct tutti_rank_map *next;
    const struct tutti_topology *members;
    enum tutti_fit fit;
    bool reported;
    int endpoints[]; /* by the file's rank */
};

enum tutti_origin {
    TUTTI_ORIGIN_LOADED,
    TUTTI_ORIGIN_NAMED_FILE,
    TUTTI_ORIGIN_CLASSIC,
    TUTTI_ORIGIN_SYNTHESIZED
};

/* An algorithm as one communicator sees it. It lasts as long as the selector. */
struct tutti_engine;

struct tutti_select_candidate {
    struct tutti_select_candidate *next;
    struct tutti_entry *entry;
    enum tutti_origin origin;
    const struct tutti_engine *classic; /* the engine that built it, or NULL for a file */
    struct tutti_rank_map *rank_map;    /* NULL when it is for another number of ranks */
    uint64_t digest;
    struct tutti_host_work host_work;   /* of a classic, where the selector has `cores` */
    struct tutti_lowered_copies copies; /* of a classic in a large job */
    /* Its program comes from the selector's summation tree, and the entry only gives its time. */
    bool is_sum_tree;
    bool is_fallback;                       /* a classic that calls may get without asking */
    bool follows_sum_tree, breaks_sum_tree; /* a file; neither until it has been checked */
    struct tutti_variant *variants;         /* the planner's */
};

/* The caller sets the first eight fields, and zeroes the rest. */
struct tutti_selector {
    struct tutti_rank_set rank_set;
    enum tutti_device device;
    const struct tutti_settings *settings;
    uint64_t whole_sum_bytes; /* the executor's */
    int cores;  /* that the ranks share, if they have host buffers in shared memory; or else 0 */
    bool quiet; /* another rank gives the warnings */
    struct tutti_comm_wiring *wiring; /* or NULL */
    bool shares_cores;                /* this rank does, with others */

    /* These two describe the call that is being chosen for. */
    bool is_capturing;   /* it is in a graph capture */
    bool only_estimates; /* it will not run, and other ranks may not ask */

    struct tutti_select_candidate *candidates;
    struct tutti_rank_map *rank_maps;
    struct tutti_synthesized *synthesized;
    struct tutti_tuning tuning;
    struct tutti_routes *routes;      /* of the hosts seen, from the first classic on */
    struct tutti_host_layout *layout; /* in a large job, the same */
    /* At most one of these: what tutti_comm_use asked for. */
    struct tutti_select_candidate *forced_file;
    char *forced_name;
    bool warned;                     /* that no file fits */
    struct tutti_sum_tree *sum_tree; /* under TUTTI_INVARIANT, from the first reduction on */
};

void tutti_selector_clear(struct tutti_selector *selector);

/* The new candidate is the first of the list. */
enum tutti_status tutti_selector_add_candidate(struct tutti_selector *selector,
                                               struct tutti_entry *entry, enum tutti_origin origin,
                                               struct tutti_error *err);
enum tutti_status tutti_selector_add(struct tutti_selector *selector,
                                     const struct tutti_select_catalogue *catalogue,
                                     struct tutti_error *err);
/* Takes the parent's files and tuning tables, but not an algorithm that was forced on it. */
enum tutti_status tutti_selector_inherit(struct tutti_selector *selector,
                                         const struct tutti_selector *parent,
                                         struct tutti_error *err);

/* Whether a loaded algorithm or a classic has this name. */
bool tutti_selector_knows(const struct tutti_selector *selector, const char *name);
/* Forces a name or a file, or with neither returns to choosing. */
enum tutti_status tutti_selector_force(struct tutti_selector *selector, const char *name,
                                       struct tutti_entry *file, struct tutti_error *err);

struct tutti_choice {
    struct tutti_select_candidate *candidate;
    struct tutti_preference preference; /* the tuning table's */
};

double tutti_selector_predict_us(const struct tutti_selector *selector,
                                 const struct tutti_select_candidate *candidate,
                                 double message_bytes);

/* TUTTI_ERR_INPUT, with the reason, when what was forced does not fit the call. */
enum tutti_status tutti_selector_choose(struct tutti_selector *selector,
                                        const struct tutti_signature *call,
                                        struct tutti_choice *choice, struct tutti_error *err);

/* Lowers a candidate whose algorithm has been read. It sets the lowering's copies itself. */
enum tutti_status tutti_selector_lower(const struct tutti_selector *selector,
                                       const struct tutti_select_candidate *candidate,
                                       struct tutti_lowering lowering, int endpoint,
                                       struct tutti_program **out, struct tutti_error *err);

#endif
