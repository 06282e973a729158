/* Numbers by which ranks recognize that they share a machine, or a part of one. */
#ifndef TUTTI_RUNTIME_IDENTITY_H
#define TUTTI_RUNTIME_IDENTITY_H

#include <stdint.h>

/* Equal on one running kernel, in whatever container. */
uint64_t tutti_machine_id(void);
/* Equal where a process id names the same process. */
uint64_t tutti_pid_space_id(void);
/* Equal in one process. */
uint64_t tutti_process_id(void);
/* Equal where threads share a loopback interface; 0 when unknown. */
uint64_t tutti_network_space_id(void);

#endif
