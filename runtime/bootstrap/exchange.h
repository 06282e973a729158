/* The launcher's exchange: its PMI or PMIx key-value store, which only the job's processes can
 * read. Rank 0 publishes its address and a secret there. */
#ifndef TUTTI_RUNTIME_BOOTSTRAP_EXCHANGE_H
#define TUTTI_RUNTIME_BOOTSTRAP_EXCHANGE_H

#include <sys/types.h>

#include "runtime/settings.h"
#include "runtime/socket/paths.h"
#include "runtime/socket/token.h"

#define TUTTI_EXCHANGE_KEY "tutti.bootstrap"
#define TUTTI_MARK_KEY "tutti.mark"
#define TUTTI_EXCHANGE_TEXT_BYTES 128

/* Collective over the job: gives rank 0's `text`, which has no blanks, to all. It may wait for
 * ever. TUTTI_ERR_UNSUPPORTED if the exchange is missing, or using it would disturb the program's
 * MPI. */
typedef enum tutti_status tutti_broadcaster(int rank, char text[TUTTI_EXCHANGE_TEXT_BYTES],
                                            struct tutti_error *err);

tutti_broadcaster tutti_pmix_broadcast, tutti_hydra_broadcast;

/* The process of MPICH's launcher that started this one, or 0 if none can be seen. */
pid_t tutti_hydra_proxy(void);

/* Gives every rank the addresses of rank 0, with no ports, and a random secret. A process uses the
 * exchange once, and later calls get the same answer. */
enum tutti_status tutti_exchange_share(tutti_broadcaster *broadcast, int rank,
                                       const struct tutti_settings *settings,
                                       struct tutti_addresses *addresses,
                                       struct tutti_token *secret, struct tutti_error *err);

#endif
