/* The algorithms that a communicator has had synthesized, for the calls that no file fits. */
#ifndef TUTTI_RUNTIME_SELECT_SYNTHESIZED_H
#define TUTTI_RUNTIME_SELECT_SYNTHESIZED_H

#include "runtime/select/selector.h"

/* Sets *out to NULL if the wiring is unknown, or the search cannot serve it. `sum_tree` is the one
 * that the call must follow, or NULL. */
enum tutti_status tutti_selector_synthesize(struct tutti_selector *selector,
                                            const struct tutti_signature *call,
                                            const struct tutti_sum_tree *sum_tree, double bytes,
                                            struct tutti_select_candidate **out,
                                            struct tutti_error *err);
void tutti_selector_clear_synthesized(struct tutti_selector *selector);

#endif
