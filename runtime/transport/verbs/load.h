/* Loading libibverbs, which can be asked for without its headers. */
#ifndef TUTTI_RUNTIME_TRANSPORT_VERBS_LOAD_H
#define TUTTI_RUNTIME_TRANSPORT_VERBS_LOAD_H

#include "support/status.h"

/* TUTTI_ERR_UNSUPPORTED if the library is missing or too old, or this build has no verbs. */
enum tutti_status tutti_verbs_load(struct tutti_error *err);

#endif
