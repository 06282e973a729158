#include "runtime/operation.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/array.h"

_Static_assert(sizeof(struct tutti_signature) == 24, "signatures are compared and sent as bytes");

const char *tutti_protocol_name(int protocol)
{
    static const char *const names[] = {"auto", "flag", "staged", "direct"};
    return (size_t)protocol < TUTTI_LENGTH(names) ? names[protocol] : "unknown";
}

const char *tutti_signature_describe(const struct tutti_signature *signature, char *text,
                                     size_t size)
{
    int kind = signature->kind;
    const char *type = tutti_type_name(signature->type);
    char count[32] = "", op[32] = "", root[32] = "";
    if (kind != TUTTI_CALL_GATHERV && kind != TUTTI_CALL_SCATTERV && kind != TUTTI_CALL_ALLTOALLV)
        snprintf(count, sizeof count, "%" PRIu64 " ", signature->count);
    if (tutti_kind_reduces(kind))
        snprintf(op, sizeof op, " with %s", tutti_op_name(signature->op));
    if (tutti_kind_has_root(kind))
        snprintf(root, sizeof root, " at %" PRId32, signature->root);
    if (kind == TUTTI_CALL_BARRIER)
        snprintf(text, size, "%s", tutti_kind_name(kind));
    else if (tutti_signature_is_block(signature))
        snprintf(text, size, "%s with a block of %s%s", tutti_kind_name(signature->root), count,
                 type);
    else
        snprintf(text, size, "%s of %s%s%s%s", tutti_kind_name(kind), count, type, op, root);
    return text;
}

/* The fields are compared in the order of cause and effect: ranks with different counts may well
 * choose different algorithms, and the count is then the one to report. */
static const char *first_difference(const struct tutti_signature *a,
                                    const struct tutti_signature *b)
{
    if (a->kind != b->kind || (a->kind == TUTTI_TRANSFER && a->root != b->root))
        return "collective";
    if (a->type != b->type)
        return a->count != b->count ? "type and count" : "type";
    if (a->count != b->count)
        return "count";
    if (a->op != b->op)
        return "operator";
    if (a->root != b->root)
        return "root";
    if (a->sequence != b->sequence)
        return "order of calls";
    if (a->algorithm != b->algorithm)
        return tutti_kind_is_composed(a->kind) && a->kind != TUTTI_CALL_CUSTOM ? "counts"
                                                                               : "algorithm";
    return a->protocol != b->protocol ? "protocol" : NULL;
}

enum tutti_status tutti_signature_compare(const struct tutti_signature *mine, int rank,
                                          const struct tutti_signature *theirs, int peer,
                                          struct tutti_error *err)
{
    const char *field = first_difference(mine, theirs);
    if (!field)
        return TUTTI_OK;
    char my_call[96], their_call[96], order[64] = "";
    if (mine->sequence != theirs->sequence)
        snprintf(order, sizeof order, " (calls %" PRIu32 " and %" PRIu32 ")", theirs->sequence + 1,
                 mine->sequence + 1);
    return tutti_fail(err, TUTTI_ERR_MISMATCH,
                      "ranks disagree on the %s: rank %d called %s, and rank %d %s%s", field, peer,
                      tutti_signature_describe(theirs, their_call, sizeof their_call), rank,
                      tutti_signature_describe(mine, my_call, sizeof my_call), order);
}
