/* Which alltoallv calls begin by exchanging their matrix.
 *
 * No rank can tell from its own counts whether spreading would gain, and asking the others would
 * double the time of a short call. So an exchange must be paid for: by what spreading has lately
 * gained, or by a small share of the calls' time. Otherwise the calls send directly, until the next
 * exchange is due or some rank is known to have had a long call. All ranks tell this the same, and
 * so decide alike. It starts as zeros. */
#ifndef TUTTI_RUNTIME_EXCHANGE_REVIEW_H
#define TUTTI_RUNTIME_EXCHANGE_REVIEW_H

#include "runtime/exchange/nics.h"

struct tutti_review {
    uint64_t calls;
    uint64_t next_exchange, next_trial; /* as numbers of calls */
    double credit;                      /* in exchanges */
    bool was_short;                     /* the call of the last exchange */
};

/* Whether a rank that is busy for that long has a long call. */
bool tutti_review_is_long(const struct tutti_nics *nics, double us);

/* Counts a call, and says whether it exchanges its matrix. `after_long_call` says that some rank's
 * last call was long. */
bool tutti_review_begin(struct tutti_review *review, bool after_long_call);
/* After an exchange, with the predicted time of direct sends, and what the plan saves of it.
 * `missed_long_call` says that some rank has had a long call since the exchange before. */
void tutti_review_end(struct tutti_review *review, const struct tutti_nics *nics, double direct_us,
                      double gain_us, bool missed_long_call);

#endif
