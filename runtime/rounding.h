#ifndef TUTTI_RUNTIME_ROUNDING_H
#define TUTTI_RUNTIME_ROUNDING_H

#include <stdint.h>

static inline uint64_t tutti_round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

#endif
