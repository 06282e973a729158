/* Traffic matrices. What is read without knowing the ranks must read the same when they are known.
 */
#include "ir/matrix.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    const char *path = fuzz_input_file(data, size);
    struct tutti_block_list *list = NULL, *again = NULL;
    fuzz_accepted(tutti_matrix_load(path, 0, &list, &err), &err);
    enum tutti_status status = tutti_matrix_load(path, list ? list->rank_count : 3, &again, &err);
    fuzz_accepted(status, &err);
    if (list) {
        fuzz_require(status, &err);
        fuzz_expect(tutti_block_list_hash(list) == tutti_block_list_hash(again),
                    "the number of ranks changed the matrix");
    }
    tutti_block_list_release(list);
    tutti_block_list_release(again);
    return 0;
}
