#ifndef TUTTI_IR_SHIFTS_RESOURCES_H
#define TUTTI_IR_SHIFTS_RESOURCES_H

#include "ir/shifts.h"

/* Fills in the orbits of links and limits. False when memory ran out. */
bool tutti_shifts_group_resources(struct tutti_shifts *shifts);

#endif
