/* The searches for one collective on one machine or group: a few for each class of roots. */
#ifndef TUTTI_SYNTH_BUILD_ROOT_SEARCH_H
#define TUTTI_SYNTH_BUILD_ROOT_SEARCH_H

#include "synth/build/root_classes.h"

/* Set the first five, and zero the rest. It borrows what they point to. */
struct tutti_root_search {
    struct tutti_problem problem; /* with any root */
    struct tutti_goal goal;
    const struct tutti_budget *budget;
    const struct tutti_automorphisms *automorphisms; /* or NULL */
    const bool *is_wanted;                           /* by root */

    struct tutti_winners *by_class; /* by its lowest rank, and each with a root of its own */
    bool *is_searched;
    struct tutti_winners current;
    int current_root;
};

/* The winners for a wanted root, which last until another is asked for. Ask in ascending order.
 * There are none once the budget is spent, unless they were found before. */
enum tutti_status tutti_root_search_get(struct tutti_root_search *search, int root,
                                        struct tutti_winners **out, struct tutti_error *err);
void tutti_root_search_clear(struct tutti_root_search *search);

#endif
