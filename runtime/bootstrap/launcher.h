/* What torchrun, mpirun, mpiexec or srun tells a process about its job. */
#ifndef TUTTI_RUNTIME_BOOTSTRAP_LAUNCHER_H
#define TUTTI_RUNTIME_BOOTSTRAP_LAUNCHER_H

#include "runtime/bootstrap/exchange.h"

struct tutti_launcher_job {
    int rank, size;
    bool on_one_host;            /* and its identity tells it from the other jobs there */
    bool on_several_hosts;       /* for certain */
    char host[256];              /* rank 0's, or empty */
    bool host_given;             /* in MASTER_ADDR, and not inferred */
    uint16_t port;               /* MASTER_PORT, or 0 */
    bool port_taken;             /* by PyTorch's store, for certain */
    struct tutti_token identity; /* equal within a job */
    bool identity_is_secret;     /* it includes a random key of the launcher's */
    tutti_broadcaster *exchange; /* or NULL */
};

/* Whether any launcher's rank or size is set. */
bool tutti_launcher_is_present(void);
enum tutti_status tutti_launcher_read_job(const struct tutti_settings *settings,
                                          struct tutti_launcher_job *job, struct tutti_error *err);

/* The first name in a list such as "node[03-05,7],other". */
bool tutti_slurm_first_host(const char *list, char *host, size_t size);

#endif
