/* The part of expat that we use. It is loaded when XML is first read, so that libtutti, which most
 * jobs never give any, needs it neither to build nor to load. */
#ifndef TUTTI_SUPPORT_EXPAT_H
#define TUTTI_SUPPORT_EXPAT_H

#include "support/status.h"

struct XML_ParserStruct;
typedef struct XML_ParserStruct *tutti_expat_parser;

/* Of enum XML_Error. */
enum { TUTTI_EXPAT_NO_MEMORY = 1, TUTTI_EXPAT_NO_ELEMENTS = 3, TUTTI_EXPAT_UNCLOSED_TOKEN = 5 };

/* X(result, name without "XML_", parameters) */
#define TUTTI_EXPAT_CALLS(X)                                                                    \
    X(tutti_expat_parser, ParserCreate, (const char *))                                         \
    X(void, ParserFree, (tutti_expat_parser))                                                   \
    X(void, SetUserData, (tutti_expat_parser, void *))                                          \
    X(void, SetElementHandler,                                                                  \
      (tutti_expat_parser, void (*)(void *, const char *, const char **),                       \
       void (*)(void *, const char *)))                                                         \
    X(void, SetCharacterDataHandler, (tutti_expat_parser, void (*)(void *, const char *, int))) \
    X(void, SetStartDoctypeDeclHandler,                                                         \
      (tutti_expat_parser, void (*)(void *, const char *, const char *, const char *, int)))    \
    X(int, Parse, (tutti_expat_parser, const char *, int, int))                                 \
    X(int, StopParser, (tutti_expat_parser, unsigned char))                                     \
    X(int, GetErrorCode, (tutti_expat_parser))                                                  \
    X(const char *, ErrorString, (int))                                                         \
    X(unsigned long, GetCurrentLineNumber, (tutti_expat_parser))                                \
    X(long, GetCurrentByteIndex, (tutti_expat_parser))                                          \
    X(int, GetCurrentByteCount, (tutti_expat_parser))

struct tutti_expat_library {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TUTTI_EXPAT_FIELD(result, name, parameters) result(*name) parameters;
    TUTTI_EXPAT_CALLS(TUTTI_EXPAT_FIELD)
};

/* Filled once tutti_expat_load has succeeded. */
extern struct tutti_expat_library tutti_expat;

enum tutti_status tutti_expat_load(struct tutti_error *err);

#endif
