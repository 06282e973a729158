#include "synth/collective.h"

#include <string.h>
#include <unistd.h>

#include "ir/blocks_json.h"
#include "ir/matrix.h"
#include "support/file.h"
#include "support/text.h"

const char *const tutti_collective_operands[] = {
    "broadcast", "reduce",        "allreduce", "allgather", "gather",
    "scatter",   "reducescatter", "alltoall",  "alltoallv", NULL};

static bool is_file(const char *operand)
{
    return strcmp(operand, "-") == 0 || strpbrk(operand, "./") ||
           (access(operand, F_OK) == 0 && !tutti_file_is_folder(operand));
}

enum tutti_status tutti_collective_operand_parse(const char *operand, const char *matrix,
                                                 enum tutti_collective *out,
                                                 struct tutti_error *err)
{
    bool is_alltoallv = tutti_names_match(operand, "alltoallv");
    const char *extension = strrchr(operand, '.');
    if (is_alltoallv && !matrix)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "alltoallv needs --matrix FILE, with the bytes from each row's rank to "
                          "each column's");
    if (!is_alltoallv && (matrix || (extension && strcasecmp(extension, ".csv") == 0)))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "for a matrix, give the collective alltoallv and --matrix FILE");
    enum tutti_status status = tutti_collective_parse(operand, out, err);
    if (status == TUTTI_OK || !(is_alltoallv || is_file(operand)))
        return status;
    *out = TUTTI_CUSTOM;
    return TUTTI_OK;
}

enum tutti_status tutti_collective_operand_load(const char *operand, const char *matrix,
                                                int rank_count, struct tutti_block_list **out,
                                                struct tutti_error *err)
{
    return matrix ? tutti_matrix_load(matrix, rank_count, out, err)
                  : tutti_block_list_load(operand, rank_count, out, err);
}
