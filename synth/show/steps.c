/* An algorithm in words: what its links carry, and its sends. */
#include <inttypes.h>
#include <string.h>

#include "ir/shifts.h"
#include "support/array.h"
#include "support/text.h"
#include "synth/policy.h"
#include "synth/show/views.h"

static enum tutti_status print_busiest(const struct tutti_algorithm *algorithm,
                                       struct tutti_error *err)
{
    struct tutti_usage usage;
    TUTTI_TRY(tutti_usage_measure(algorithm, &usage, err));
    int count = tutti_resource_count(algorithm->topology), used = 0, full = 0;
    for (int i = 0; i < count; i++) {
        used += usage.chunks[i] > 0;
        full += usage.share[i] > 1 - 1e-9;
    }
    printf("\nOf %d links and limits, %d are used and %d are the bottleneck.\n", count, used, full);
    for (int i = 0; i < TUTTI_MIN(used, TUTTI_SHOW_RESOURCES_IN_TEXT); i++) {
        int resource = usage.order[i];
        char name[256];
        printf("  %s: %s %s at %g GB/s, %.0f%% busy\n",
               tutti_resource_describe(algorithm->topology, resource, name, sizeof name),
               tutti_usage_amount(&usage, resource).text, tutti_usage_unit(&usage),
               (double)tutti_resource_kb_per_s(algorithm->topology, resource) / TUTTI_KB_PER_GB,
               100 * usage.share[resource]);
    }
    tutti_usage_free(&usage);
    return TUTTI_OK;
}

static bool go_together(const struct tutti_algorithm *algorithm, const struct tutti_send *a,
                        const struct tutti_send *b)
{
    return a->op == b->op && tutti_sends_share_route(algorithm, a, b);
}

/* The sends that share the first one's route, as "copy a -> b: 0-3 7". Returns the next send. */
static const struct tutti_send *print_line(const struct tutti_algorithm *algorithm,
                                           const struct tutti_send *first,
                                           const struct tutti_send *end)
{
    fputs(first->op == TUTTI_SEND_COPY ? "  copy  " : "  reduce", stdout);
    for (int position = 0; position <= first->via_count + 1; position++) {
        char name[128];
        snprintf(name, sizeof name, "%s",
                 algorithm->topology->nodes[tutti_send_node(algorithm, first, position)].name);
        tutti_text_make_printable(name);
        printf("%s %s", position ? " ->" : "", name);
    }
    putchar(':');
    const struct tutti_send *send = first;
    while (send < end && go_together(algorithm, first, send)) {
        int low = send->chunk, high = low;
        while (++send < end && send->chunk == high + 1 && go_together(algorithm, first, send))
            high++;
        printf(high > low ? " %d-%d" : " %d", low, high);
    }
    putchar('\n');
    return send;
}

/* Returns the lines printed. */
static size_t print_step(const struct tutti_algorithm *algorithm, int number, size_t most_lines)
{
    const struct tutti_step *step = &algorithm->steps[number];
    printf("\nstep %d: %" PRId64 " round%s, %zu send%s\n", number, step->rounds,
           step->rounds == 1 ? "" : "s", step->send_count, step->send_count == 1 ? "" : "s");
    size_t lines = 0, done = 0;
    for (; done < step->send_count && lines < most_lines; lines++)
        done =
            print_line(algorithm, step->sends + done, step->sends + step->send_count) - step->sends;
    if (done < step->send_count)
        printf("  and %zu more sends: --step %d lists them\n", step->send_count - done, number);
    return lines + 2;
}

enum tutti_status tutti_show_steps(const struct tutti_algorithm *algorithm, int only_step,
                                   struct tutti_error *err)
{
    if (algorithm->shifts)
        printf("\nEach send below stands for its %d images under the symmetry.\n",
               algorithm->shifts->order);
    if (only_step != TUTTI_NONE) {
        print_step(algorithm, only_step, SIZE_MAX);
        return TUTTI_OK;
    }
    if (algorithm->list)
        tutti_show_blocks(algorithm);
    if (!algorithm->shifts)
        TUTTI_TRY(print_busiest(algorithm, err));
    int step = 0;
    for (size_t lines = 0; step < algorithm->step_count && lines < TUTTI_SHOW_LINES_IN_ALL; step++)
        lines += print_step(algorithm, step, TUTTI_SHOW_LINES_OF_STEP);
    if (step < algorithm->step_count)
        printf("\nand %d more steps: --step N lists one\n", algorithm->step_count - step);
    return TUTTI_OK;
}
