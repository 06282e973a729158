/* Tells a text's format by its content and hands it to that format's reader. */
#ifndef TUTTI_TOPOLOGIES_IMPORT_RECOGNIZE_H
#define TUTTI_TOPOLOGIES_IMPORT_RECOGNIZE_H

#include "topologies/shape/request.h"

/* `text` is NUL-terminated UTF-8. */
enum tutti_status tutti_recognize(const char *text, size_t length,
                                  struct tutti_source_request *request, struct tutti_topology **out,
                                  struct tutti_error *err);
enum tutti_status tutti_recognize_local(struct tutti_source_request *request,
                                        struct tutti_topology **out, struct tutti_error *err);

#endif
