/* The signatures of this endpoint's latest collectives. The application's thread writes them
 * without a lock, and the plane's thread compares them with what stalled peers say they called. */
#include "runtime/control/plane.h"

void tutti_control_record_call(struct tutti_control *control,
                               const struct tutti_signature *signature)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    struct tutti_history_entry *entry = &plane->history[signature->sequence % TUTTI_HISTORY_CALLS];
    uint64_t words[TUTTI_LENGTH(entry->words)];
    memcpy(words, signature, sizeof words);
    uint64_t version = atomic_load_explicit(&entry->version, memory_order_relaxed);
    atomic_store_explicit(&entry->version, version + 1, memory_order_relaxed);
    /* Released, so that whoever acquires a new word in `recall` also sees the odd version. */
#pragma GCC unroll 3
    for (size_t i = 0; i < TUTTI_LENGTH(words); i++)
        atomic_store_explicit(&entry->words[i], words[i], memory_order_release);
    atomic_store_explicit(&entry->version, version + 2, memory_order_release);
    atomic_store_explicit(&plane->latest_sequence, signature->sequence, memory_order_release);
}

static bool recall(struct tutti_plane *plane, uint32_t sequence, struct tutti_signature *signature)
{
    struct tutti_history_entry *entry = &plane->history[sequence % TUTTI_HISTORY_CALLS];
    uint64_t words[TUTTI_LENGTH(entry->words)];
    uint64_t version = atomic_load(&entry->version);
    for (size_t i = 0; i < TUTTI_LENGTH(words); i++)
        words[i] = atomic_load(&entry->words[i]);
    memcpy(signature, words, sizeof words);
    return version && version % 2 == 0 && version == atomic_load(&entry->version) &&
           signature->sequence == sequence;
}

bool tutti_history_latest(struct tutti_plane *plane, struct tutti_signature *signature)
{
    return recall(plane, atomic_load(&plane->latest_sequence), signature);
}

static void compare(struct tutti_plane *plane, int peer, const struct tutti_signature *mine,
                    const struct tutti_signature *theirs)
{
    struct tutti_error error;
    if (tutti_signature_compare(mine, plane->control.endpoint, theirs, peer, &error) != TUTTI_OK)
        tutti_plane_latch(plane, tutti_fault_of_pair(peer, plane->control.endpoint),
                          TUTTI_ERR_MISMATCH, "%s", error.message);
}

void tutti_history_compare(struct tutti_plane *plane, int peer, const struct tutti_message *calls)
{
    struct tutti_signature mine, theirs;
    for (size_t at = 0; at + sizeof theirs <= calls->header.bytes; at += sizeof theirs) {
        memcpy(&theirs, calls->body + at, sizeof theirs);
        if (recall(plane, theirs.sequence, &mine))
            compare(plane, peer, &mine, &theirs);
    }
}

void tutti_history_send(struct tutti_plane *plane, struct tutti_control_socket *socket,
                        enum tutti_message_kind kind, uint64_t tag)
{
    struct tutti_signature calls[TUTTI_REPORTED_CALLS];
    uint32_t latest = atomic_load(&plane->latest_sequence), count = 0;
    for (uint32_t age = TUTTI_REPORTED_CALLS; age-- > 0;)
        count += recall(plane, latest - age, &calls[count]);
    tutti_control_socket_send(plane, socket, kind, tag, calls, count * sizeof *calls);
}

/* This call may differ only because an earlier one did. The peer can look for the first. */
static void trace_back(struct tutti_plane *plane, int peer, const struct tutti_signature *theirs)
{
    tutti_history_send(plane, tutti_control_socket_to(plane, peer), TUTTI_MESSAGE_PING, 0);
    int64_t deadline_ns = tutti_clock_ns() + tutti_inquiry_ns(plane->settings.timeout_ns);
    while (!tutti_control_failed(&plane->control) && tutti_clock_ns() < deadline_ns) {
        if (plane->peers[peer].close_message)
            tutti_history_compare(plane, peer, plane->peers[peer].close_message);
        tutti_plane_sleep_unless_failed(plane, 10 * TUTTI_NS_PER_MS);
    }
    struct tutti_signature mine;
    if (theirs->kind != TUTTI_TRANSFER && recall(plane, theirs->sequence, &mine))
        compare(plane, peer, &mine, theirs);
}

void tutti_control_report_mismatch(struct tutti_control *control, int peer,
                                   const struct tutti_signature *mine,
                                   const struct tutti_signature *theirs)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    /* The size of a block is in no record, so a difference in that has no earlier cause. */
    bool may_have_cause = mine->kind != TUTTI_TRANSFER ||
                          (tutti_signature_is_block(mine) &&
                           (mine->count == theirs->count || mine->sequence != theirs->sequence));
    if (may_have_cause && !tutti_signature_equal(mine, theirs))
        trace_back(plane, peer, theirs);
    compare(plane, peer, mine, theirs);
    pthread_mutex_unlock(&plane->lock);
}
