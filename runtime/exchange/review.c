#include "runtime/exchange/review.h"

#include "runtime/exchange/policy.h"
#include "support/array.h"

static double exchange_us(const struct tutti_nics *nics)
{
    int ranks = nics->ranks;
    double row_us =
        (ranks * (double)sizeof(uint64_t) + TUTTI_MESSAGE_OVERHEAD_BYTES) / nics->least_fair_rate;
    return TUTTI_MATRIX_LATENCY_US +
           ranks * (TUTTI_MATRIX_RANK_US + ranks * TUTTI_MATRIX_CELL_US + row_us);
}

bool tutti_review_is_long(const struct tutti_nics *nics, double us)
{
    return us >= TUTTI_REVIEW_LONG_CALL * exchange_us(nics);
}

/* The gap was chosen for short calls, so it does not hold for long ones. Trials that gain nothing
 * are kept far apart. */
static void start_trial(struct tutti_review *review)
{
    if (!review->was_short || review->calls < review->next_trial)
        return;
    review->credit = TUTTI_MAX(review->credit, TUTTI_REVIEW_TRIAL_CREDIT - 1);
    review->next_exchange = review->calls;
    review->next_trial = review->calls + TUTTI_REVIEW_LONGEST_GAP;
}

bool tutti_review_begin(struct tutti_review *review, bool after_long_call)
{
    if (after_long_call)
        start_trial(review);
    return review->calls++ >= review->next_exchange;
}

void tutti_review_end(struct tutti_review *review, const struct tutti_nics *nics, double direct_us,
                      double gain_us, bool missed_long_call)
{
    double allowance = TUTTI_REVIEW_SHARE * direct_us / exchange_us(nics);
    double credit = review->credit + gain_us / exchange_us(nics) + allowance - 1;
    review->credit = TUTTI_MIN(TUTTI_MAX(credit, 0), TUTTI_REVIEW_MOST_CREDIT);
    review->was_short = !tutti_review_is_long(nics, direct_us);
    if (gain_us > 0)
        review->next_trial = 0;
    uint64_t gap = TUTTI_MIN(TUTTI_REVIEW_LONGEST_GAP, TUTTI_REVIEW_GAP_GROWTH * review->calls);
    if (allowance * (double)gap > -credit)
        gap = credit >= 0 ? 0 : (uint64_t)(-credit / allowance);
    review->next_exchange = review->calls + gap;
    if (missed_long_call)
        start_trial(review);
}
