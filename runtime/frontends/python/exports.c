/* The parts of the front ends' interface that the package's libtutti exports beside tutti.h. */
#include "runtime/frontends/interface.h"

TUTTI_API void tutti_python_expect_classics(struct tutti_comm *comm);
TUTTI_API void tutti_python_set_timeout(struct tutti_comm *comm, int64_t timeout_ns);
TUTTI_API bool tutti_python_has_left(struct tutti_comm *comm, int rank);
TUTTI_API void tutti_python_fail(struct tutti_comm *comm, int rank, const char *message);

/* Most jobs on CPUs have no algorithm files, and need no warning of that. */
void tutti_python_expect_classics(struct tutti_comm *comm)
{
    if (!tutti_comm_settings(comm)->algorithms)
        tutti_comm_expect_classics(comm);
}

void tutti_python_set_timeout(struct tutti_comm *comm, int64_t timeout_ns)
{
    tutti_comm_set_timeout(comm, timeout_ns);
}

bool tutti_python_has_left(struct tutti_comm *comm, int rank)
{
    return tutti_comm_has_left(comm, rank);
}

/* As tutti_comm_abort, but every rank is given the reason. */
void tutti_python_fail(struct tutti_comm *comm, int rank, const char *message)
{
    tutti_comm_blame(comm, rank, message);
}
