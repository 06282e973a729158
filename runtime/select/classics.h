/* Building a classic for a communicator, on the machine that machine.h assumes. */
#ifndef TUTTI_RUNTIME_SELECT_CLASSICS_H
#define TUTTI_RUNTIME_SELECT_CLASSICS_H

#include "runtime/select/selector.h"

/* In both, `sum_tree` is the one that the call must follow, or NULL. */

/* Whether a call may get this classic without asking for it. */
bool tutti_selector_affords_classic(const struct tutti_selector *selector,
                                    const struct tutti_engine *classic,
                                    const struct tutti_signature *call,
                                    const struct tutti_sum_tree *sum_tree);

/* Makes it the first of the candidates. TUTTI_ERR_UNSUPPORTED if it cannot do this collective on
 * these ranks. */
enum tutti_status tutti_selector_build_classic(struct tutti_selector *selector,
                                               const struct tutti_engine *classic,
                                               const struct tutti_signature *call,
                                               const struct tutti_sum_tree *sum_tree,
                                               struct tutti_error *err);

#endif
