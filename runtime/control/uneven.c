#include "runtime/control/uneven.h"

#include "runtime/control/plane.h"

enum tutti_status tutti_control_allgather_uneven(struct tutti_control *control, void *all,
                                                 const size_t *starts, size_t item_bytes,
                                                 struct tutti_error *err)
{
    int self = control->endpoint, count = control->endpoints, span = tutti_tree_span(self, count);
    char *items = all;
    for (int step = 1; step < span; step *= 2) {
        int child = self + step, end = child + tutti_tree_span(child, count);
        TUTTI_TRY(tutti_control_receive(control, child, TUTTI_TAG_UP,
                                        items + starts[child] * item_bytes,
                                        (starts[end] - starts[child]) * item_bytes, err));
    }
    if (self > 0)
        TUTTI_TRY(tutti_control_send(control, tutti_tree_parent(self), TUTTI_TAG_UP,
                                     items + starts[self] * item_bytes,
                                     (starts[self + span] - starts[self]) * item_bytes, err));
    return tutti_control_broadcast(control, 0, all, starts[count] * item_bytes, err);
}
