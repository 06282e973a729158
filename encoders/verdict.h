/* What a solver can answer. */
#ifndef TUTTI_ENCODERS_VERDICT_H
#define TUTTI_ENCODERS_VERDICT_H

/* Giving up proves nothing, and is never reported as infeasible. */
enum tutti_verdict { TUTTI_GAVE_UP, TUTTI_FOUND, TUTTI_INFEASIBLE };

#endif
