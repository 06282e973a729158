/* A file that its folder's index gives automorphisms serves every root of its root's class. */
#ifndef TUTTI_RUNTIME_SELECT_ROOTS_H
#define TUTTI_RUNTIME_SELECT_ROOTS_H

#include "runtime/select/selector.h"

/* Makes sure that the image of each such file for the call's root is among the candidates. */
enum tutti_status tutti_selector_add_images(struct tutti_selector *selector,
                                            const struct tutti_signature *call,
                                            struct tutti_error *err);

#endif
