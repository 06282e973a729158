#include "runtime/bootstrap/exchange.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/control/policy.h"
#include "runtime/socket/interface.h"
#include "support/standard_streams.h"
#include "support/thread.h"

#define SECRET_DIGITS 32
/* In place of an address, so that the others do not wait for a rank 0 that has none. */
#define NO_ADDRESS "none"

/* The broadcast runs on a thread of ours. So it can be given up, and any thread that the launcher's
 * library starts takes none of the program's signals. */
static struct {
    pthread_mutex_t lock;
    bool started, finished;
    pthread_t thread;
    tutti_broadcaster *broadcast;
    int rank;
    char text[TUTTI_EXCHANGE_TEXT_BYTES];
    enum tutti_status status;
    struct tutti_error error;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *run(void *unused)
{
    shared.status =
        TUTTI_ABOVE_STANDARD_STREAMS(shared.broadcast(shared.rank, shared.text, &shared.error));
    return unused;
}

/* As many as fit, after the secret. */
static void write_addresses(const struct tutti_settings *settings,
                            const struct tutti_address *preferred)
{
    struct tutti_interfaces interfaces;
    struct tutti_addresses own = tutti_interfaces_choose(settings, preferred, &interfaces);
    size_t length = SECRET_DIGITS;
    for (int i = 0; i < tutti_addresses_count(&own); i++) {
        struct tutti_address_text address = tutti_address_format(&own.at[i]);
        if (length + strlen(address.text) + 1 < sizeof shared.text)
            length += sprintf(shared.text + length, "%s%s", i ? "/" : "", address.text);
    }
}

static bool read_addresses(struct tutti_addresses *addresses)
{
    char text[sizeof shared.text], *rest = text, *word;
    int count = 0;
    *addresses = (struct tutti_addresses){0};
    snprintf(text, sizeof text, "%s",
             strlen(shared.text) > SECRET_DIGITS ? shared.text + SECRET_DIGITS : "");
    while (count < TUTTI_MOST_ADDRESSES && (word = strsep(&rest, "/")) &&
           tutti_address_parse(word, &addresses->at[count]))
        count++;
    return count > 0;
}

static enum tutti_status start(tutti_broadcaster *broadcast, int rank,
                               const struct tutti_settings *settings, struct tutti_error *err)
{
    struct tutti_token secret;
    struct tutti_address address;
    TUTTI_TRY(tutti_token_random(&secret, err));
    snprintf(shared.text, sizeof shared.text, "%016" PRIx64 "%016" PRIx64 NO_ADDRESS,
             secret.words[0], secret.words[1]);
    if (tutti_interface_choose(settings, NULL, &address, NULL) == TUTTI_OK)
        write_addresses(settings, &address);
    shared.broadcast = broadcast;
    shared.rank = rank;
    TUTTI_TRY(tutti_thread_start(run, NULL, &shared.thread, err));
    shared.started = true;
    return TUTTI_OK;
}

static enum tutti_status await_end(const struct tutti_settings *settings, struct tutti_error *err)
{
    int64_t deadline_ns = tutti_deadline(tutti_running_ns(), settings->timeout_ns);
    while (!shared.finished) {
        if (tutti_running_ns() >= deadline_ns)
            return tutti_fail(err, TUTTI_ERR_TIMEOUT,
                              "timed out: not all ranks came to the launcher's exchange within "
                              "%.3g s (TUTTI_TIMEOUT)",
                              tutti_seconds(settings->timeout_ns));
        nanosleep(&(struct timespec){0, TUTTI_NS_PER_MS}, NULL);
        tutti_idle(settings);
        shared.finished = pthread_tryjoin_np(shared.thread, NULL) == 0;
    }
    return shared.status ? tutti_fail(err, shared.status, "%s", shared.error.message) : TUTTI_OK;
}

enum tutti_status tutti_exchange_share(tutti_broadcaster *broadcast, int rank,
                                       const struct tutti_settings *settings,
                                       struct tutti_addresses *addresses,
                                       struct tutti_token *secret, struct tutti_error *err)
{
    pthread_mutex_lock(&shared.lock);
    enum tutti_status status = shared.started ? TUTTI_OK : start(broadcast, rank, settings, err);
    if (status == TUTTI_OK)
        status = await_end(settings, err);
    pthread_mutex_unlock(&shared.lock);
    TUTTI_TRY(status);
    *secret = tutti_token_from_text(shared.text);
    if (read_addresses(addresses))
        return TUTTI_OK;
    if (rank == 0)
        TUTTI_TRY(tutti_interface_choose(settings, NULL, addresses->at, err));
    return tutti_fail(err, TUTTI_ERR_PEER, "rank 0 found no interface to listen on");
}
