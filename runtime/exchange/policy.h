/* The tuned thresholds for alltoallv and custom collectives, each with its reason. */
#ifndef TUTTI_RUNTIME_EXCHANGE_POLICY_H
#define TUTTI_RUNTIME_EXCHANGE_POLICY_H

/* Every rank holds the whole matrix, which is 2 MiB for this many. */
#define TUTTI_MATRIX_MOST_RANKS 512

/* The headers of a frame and of its packet, which count only on a slow network. */
#define TUTTI_MESSAGE_OVERHEAD_BYTES 100

/* Each stripe is a connection with frames of its own. With many peers, whole blocks even out the
 * NICs well enough. */
#define TUTTI_MOST_STRIPES_OF_A_RANK 128

/* Spreading */

/* A round costs a launch, and each of its transfers a descriptor. */
#define TUTTI_SPREAD_ROUND_US 20.0
#define TUTTI_SPREAD_TRANSFER_US 0.3
/* The first and the last round leave the NICs idle, and with this many that is a few percent. */
#define TUTTI_SPREAD_MOST_SLICES 16
/* A smaller slice costs more as a transfer than it evens out the rounds. */
#define TUTTI_SPREAD_LEAST_SLICE_BYTES (4 << 10)
/* What one launch on a GPU can hold. */
#define TUTTI_SPREAD_MOST_TRANSFERS 4096
/* A NIC may carry this much more than an even share, so that nearly even loads stay as they are. */
#define TUTTI_SPREAD_SLACK 1.02
/* Direct sends must be predicted to take this much longer, since the model leaves out the memory
 * bandwidth that forwarding takes. */
#define TUTTI_SPREAD_LEAST_GAIN 1.15

/* Deciding when to exchange the matrix */

/* What exchanging and planning a matrix take: a round trip, a message for each rank, and the
 * cells. The time of the rows on the network comes on top. */
#define TUTTI_MATRIX_LATENCY_US 60.0
#define TUTTI_MATRIX_RANK_US 2.0
#define TUTTI_MATRIX_CELL_US 0.02
/* Exchanges that gain nothing may take this share of the calls' time. */
#define TUTTI_REVIEW_SHARE 0.005
/* So many calls at most go by without an exchange. Even for the shortest calls, an exchange this
 * rare is below the noise. */
#define TUTTI_REVIEW_LONGEST_GAP 255
/* A gap is also at most this many times the calls so far, since a job's first are seldom typical.
 */
#define TUTTI_REVIEW_GAP_GROWTH 7
/* Gains pay for at most this many later exchanges, which bounds the loss when traffic turns even.
 */
#define TUTTI_REVIEW_MOST_CREDIT 8
/* A call is long if it takes as long as this many exchanges, so that spreading could gain much. */
#define TUTTI_REVIEW_LONG_CALL 8
/* A long call among short ones gets this many exchanges, as the next long one may not be the next
 * call. */
#define TUTTI_REVIEW_TRIAL_CREDIT 4

#endif
