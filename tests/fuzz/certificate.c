/* Certificates of infeasibility, alone or among an algorithm's claims. */
#include "encoders/certificates/check.h"
#include "ir/json.h"
#include "support/json.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    const char *path = fuzz_input_file(data, size);
    json_t *document;
    if (!fuzz_accepted(tutti_json_load(path, &document, &err), &err))
        return 0;
    struct tutti_certified certified;
    fuzz_accepted(tutti_certificate_check(document, &certified, &err), &err);
    tutti_certified_clear(&certified);
    json_decref(document);

    struct tutti_algorithm *algorithm;
    if (fuzz_accepted(tutti_algorithm_load(path, &algorithm, &err), &err)) {
        fuzz_accepted(tutti_certificate_check_claims(algorithm, &err), &err);
        tutti_algorithm_destroy(algorithm);
    }
    return 0;
}
