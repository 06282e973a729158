/* A journal of measurements. Whatever state it was left in, what is added must be found again. */
#include "tools/job/journal.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    struct tutti_journal journal;
    const char *path = fuzz_output_file();
    FILE *file = fopen(path, "we");
    fuzz_expect(file && fwrite(data, 1, size, file) == size && fclose(file) == 0,
                "cannot write the input");
    json_t *subject = json_pack("{ss}", "tool", "fuzz");
    if (fuzz_accepted(tutti_journal_open(&journal, path, subject, false, &err), &err)) {
        fuzz_require(tutti_journal_add(&journal, "added", json_true(), &err), &err);
        tutti_journal_close(&journal);
        fuzz_require(tutti_journal_open(&journal, path, subject, false, &err), &err);
        fuzz_expect(json_is_true(tutti_journal_find(&journal, "added")), "a measurement is lost");
    }
    tutti_journal_close(&journal);
    json_decref(subject);
    return 0;
}
