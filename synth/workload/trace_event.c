#include "synth/workload/trace_event.h"

#include <limits.h>
#include <string.h>

#include "support/array.h"

/* By the start of a scalar type's name, or of its C++ type's. The first that fits counts. */
static int element_bytes(const char *type)
{
    static const struct {
        const char *start;
        int bytes;
    } types[] = {
        {"Float8", 1},        {"Float4", 1},          {"Float", 4},         {"Half", 2},
        {"BFloat16", 2},      {"Double", 8},          {"Byte", 1},          {"Char", 1},
        {"Bool", 1},          {"Short", 2},           {"Int", 4},           {"Long", 8},
        {"UInt16", 2},        {"UInt32", 4},          {"UInt64", 8},        {"ComplexHalf", 4},
        {"ComplexFloat", 8},  {"ComplexDouble", 16},  {"unsigned char", 1}, {"signed char", 1},
        {"complex<float", 8}, {"complex<double", 16},
    };
    type += strspn(type, " ");
    type += strncmp(type, "c10::", 5) == 0 ? 5 : 0;
    for (size_t i = 0; i < TUTTI_LENGTH(types); i++)
        if (strncasecmp(type, types[i].start, strlen(types[i].start)) == 0)
            return types[i].bytes;
    return 0;
}

/* A list such as "[0, 8, 16]". PyTorch cuts a long one short, as in "[0, 8, ..., 504]". */
struct list {
    int count;
    long long first, stride, last;
    bool is_cut, is_progression;
};

/* Also stores up to `most` of its numbers. */
static struct list scan_list(const char *text, int most, int *numbers)
{
    struct list list = {.is_progression = true};
    for (char *end; *(text += strspn(text, "[, ")) && list.count < INT_MAX; text = end) {
        list.is_cut |= *text == '.';
        text += strspn(text, "., ");
        long long number = strtoll(text, &end, 10);
        if (end == text || number < 0)
            break;
        list.first = list.count == 0 ? number : list.first;
        list.stride = list.count == 1 ? number - list.last : list.stride;
        list.is_progression &= list.is_cut || list.count < 2 || number - list.last == list.stride;
        list.last = number;
        if (list.count < most)
            numbers[list.count] = (int)TUTTI_MIN(number, INT_MAX);
        list.count++;
    }
    return list;
}

static bool is_even(const json_t *args, const char *key)
{
    struct list list = scan_list(tutti_trace_text(args, key), 0, NULL);
    return list.is_progression && list.stride == 0 && list.last == list.first;
}

static double count_of(const json_t *args, const char *key)
{
    const json_t *count = json_object_get(args, key);
    return json_is_number(count) ? json_number_value(count) : -1;
}

/* On a rank other than the root, only one of the two counts of a gather or a scatter is set. */
static struct tutti_trace_call read_record(const json_t *args, enum tutti_trace_source source)
{
    struct tutti_trace_call call = {.source = source};
    const char *name = tutti_trace_text(args, "Collective name");
    call.class = tutti_operation_classify(name, &call.collective);
    /* It is called an alltoallv whenever sizes are given, even if they are equal. */
    if (strstr(name, "all_to_all")) {
        bool are_even = is_even(args, "In split size") && is_even(args, "Out split size") &&
                        count_of(args, "In msg nelems") == count_of(args, "Out msg nelems");
        call.class = are_even ? TUTTI_OPERATION_COLLECTIVE : TUTTI_OPERATION_SEND;
        call.collective = TUTTI_ALLTOALL;
    }
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[call.collective];
    call.is_one_rank_only = shape->input.has_block_per_rank != shape->output.has_block_per_rank;
    bool by_output = call.is_one_rank_only && shape->input.has_block_per_rank;
    int bytes = element_bytes(tutti_trace_text(args, "dtype"));
    call.bytes =
        bytes ? bytes * count_of(args, by_output ? "Out msg nelems" : "In msg nelems") : -1;
    return call;
}

static double input_bytes(const json_t *args)
{
    const json_t *shapes = json_object_get(args, "Input Dims");
    double total = json_array_size(shapes) ? 0 : -1;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        const char *type =
            json_string_value(json_array_get(json_object_get(args, "Input type"), i));
        double bytes = type ? element_bytes(type) : 0;
        if (bytes == 0)
            return -1;
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            bytes *= json_number_value(json_array_get(shape, axis));
        total += bytes;
    }
    return total;
}

struct tutti_trace_call tutti_trace_event_call(const json_t *event)
{
    const char *name = tutti_trace_text(event, "name"), *category = tutti_trace_text(event, "cat");
    const json_t *args = json_object_get(event, "args");
    if (json_object_get(args, "Collective name") && strcasecmp(category, "kernel") == 0)
        return read_record(args, TUTTI_TRACE_KERNEL);
    if (json_object_get(args, "Collective name") && strcmp(name, "record_param_comms") == 0)
        return read_record(args, TUTTI_TRACE_RECORD);
    struct tutti_trace_call call = {.source = TUTTI_TRACE_ANNOTATION};
    if ((strncmp(name, "nccl:", 5) != 0 && strncmp(name, "gloo:", 5) != 0) ||
        strncmp(category, "gpu_", 4) == 0 || strstr(name, "barrier"))
        return call;
    call.class = tutti_operation_classify(name + 5, &call.collective);
    call.is_one_rank_only = call.collective == TUTTI_ALLGATHER || call.collective == TUTTI_GATHER;
    call.bytes = input_bytes(args);
    return call;
}

static int fill_progression(double first, double stride, int count, int *ranks)
{
    if (first < 0 || stride < 1 || first + stride * count > INT_MAX)
        return 0;
    for (int i = 0; i < count; i++)
        ranks[i] = (int)(first + stride * i);
    return count;
}

/* `listed` is an array, or a list as text. */
static bool read_ranks(const json_t *listed, int count, int *ranks)
{
    if (json_array_size(listed) == (size_t)count) {
        for (int i = 0; i < count; i++) {
            json_int_t rank = json_integer_value(json_array_get(listed, i));
            ranks[i] = (int)TUTTI_MAX(TUTTI_MIN(rank, INT_MAX), -1);
        }
        return true;
    }
    struct list list =
        scan_list(json_is_string(listed) ? json_string_value(listed) : "", count, ranks);
    if (!list.is_cut)
        return list.count == count;
    return list.is_progression &&
           fill_progression((double)list.first, (double)list.stride, count, ranks) &&
           ranks[count - 1] == list.last;
}

int tutti_trace_event_ranks(const json_t *args, const json_t *configs, int most, int *ranks)
{
    double size = count_of(args, "Group size");
    if (size < 1 || size > most)
        return 0;
    int count = (int)size;
    if (count == most)
        return fill_progression(0, 1, count, ranks);
    const json_t *name = json_object_get(args, "Process Group Name");
    for (size_t i = 0; i < json_array_size(configs); i++) {
        const json_t *config = json_array_get(configs, i);
        if (json_equal(json_object_get(config, "pg_name"), name) &&
            read_ranks(json_object_get(config, "ranks"), count, ranks))
            return count;
    }
    if (read_ranks(json_object_get(args, "Process Group Ranks"), count, ranks))
        return count;
    return fill_progression(count_of(args, "Global rank start"),
                            count_of(args, "Global rank stride"), count, ranks);
}
