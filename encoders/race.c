#include "encoders/race.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/array.h"
#include "support/process.h"

#define POLL_MS 20
/* The status with which nauty ends a process when an allocation fails. */
#define EXIT_NO_MEMORY 2

/* What a child writes first. After it come the algorithm's intermediate nodes (`via`), then each
 * step's count and sends. */
struct report {
    enum tutti_status status;
    struct tutti_error error;
    struct tutti_answer answer;
    size_t via_count;
    int chunks, step_count;
    char name[128];
};

struct race {
    const struct tutti_attempt *attempts;
    struct tutti_answer *answers;
    struct pollfd *pipes; /* by attempt; negative unless it is running */
    pid_t *children;
    int started, running;
    int end; /* no attempt from here on can win */
    int winner;
};

static bool put(FILE *stream, const void *items, size_t item_bytes, size_t count)
{
    return count == 0 || fwrite(items, item_bytes, count, stream) == count;
}

static bool write_report(const struct tutti_attempt *attempt, FILE *stream)
{
    struct report report = {0};
    report.status = attempt->engine->decide(attempt, &report.answer, &report.error);
    const struct tutti_algorithm *algorithm = report.answer.algorithm;
    if (algorithm) {
        report.via_count = algorithm->via_count;
        report.chunks = algorithm->chunks;
        report.step_count = algorithm->step_count;
        snprintf(report.name, sizeof report.name, "%s", algorithm->name);
    }
    bool written = put(stream, &report, sizeof report, 1);
    if (algorithm)
        written &= put(stream, algorithm->via, sizeof(int), report.via_count);
    for (int i = 0; written && algorithm && i < algorithm->step_count; i++) {
        const struct tutti_step *step = &algorithm->steps[i];
        written = put(stream, &step->send_count, sizeof step->send_count, 1) &&
                  put(stream, step->sends, sizeof *step->sends, step->send_count);
    }
    return written && fflush(stream) == 0;
}

/* Ctrl-C reaches the whole process group, but it is the parent that decides what to keep. */
static _Noreturn void run_child(const struct tutti_attempt *attempt, int output)
{
    signal(SIGINT, SIG_IGN);
    FILE *stream = fdopen(output, "w");
    if (!stream)
        _exit(EXIT_NO_MEMORY);
    _exit(write_report(attempt, stream) ? 0 : 1);
}

static enum tutti_status start_next(struct race *race, struct tutti_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot make a pipe: %s", strerror(errno));
    pid_t child = tutti_process_fork(SIGKILL);
    if (child == 0) {
        close(ends[0]);
        run_child(&race->attempts[race->started], ends[1]);
    }
    int cause = errno;
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return tutti_fail(err, cause == ENOMEM ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM,
                          "cannot start a process for a solver: %s", strerror(cause));
    }
    race->children[race->started] = child;
    race->pipes[race->started++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    race->running++;
    return TUTTI_OK;
}

/* Returns the child's wait status. One that has closed its pipe keeps the status that it had. */
static int stop(struct race *race, int index)
{
    int status = tutti_process_kill(race->children[index]);
    close(race->pipes[index].fd);
    race->pipes[index].fd = -1;
    race->running--;
    return status;
}

static bool get(int input, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t count = read(input, (char *)data + done, bytes - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += TUTTI_MAX(count, 0);
    }
    return true;
}

static enum tutti_status read_step(int input, int step, const int *via,
                                   struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    struct tutti_send sends[256] = {0};
    size_t left = 0;
    bool intact = get(input, &left, sizeof left);
    while (intact && left > 0) {
        size_t count = TUTTI_MIN(left, TUTTI_LENGTH(sends));
        intact = get(input, sends, count * sizeof *sends);
        for (size_t i = 0; intact && i < count; i++) {
            struct tutti_route route = {.source = sends[i].source,
                                        .destination = sends[i].destination,
                                        .via_count = sends[i].via_count,
                                        .via =
                                            sends[i].via_count ? via + sends[i].via_start : NULL};
            TUTTI_TRY(tutti_algorithm_add_send(algorithm, step, sends[i].op, sends[i].chunk, &route,
                                               err));
        }
        left -= count;
    }
    return intact ? TUTTI_OK : tutti_fail(err, TUTTI_ERR_SYSTEM, "a solver's answer was cut short");
}

static enum tutti_status read_algorithm(int input, const struct report *report,
                                        const struct tutti_problem *problem,
                                        struct tutti_algorithm **out, struct tutti_error *err)
{
    int *via = tutti_array_create(report->via_count, sizeof *via);
    if (!via)
        return tutti_fail_memory(err, "reading a solver's answer");
    /* If the pipe ends here, reading the first step reports it. */
    get(input, via, report->via_count * sizeof *via);
    enum tutti_status status =
        tutti_algorithm_create_for(report->name, problem, report->chunks, out, err);
    for (int step = 0; status == TUTTI_OK && step < report->step_count; step++)
        status = read_step(input, step, via, *out, err);
    free(via);
    return status == TUTTI_OK ? tutti_algorithm_finish(*out, err) : status;
}

static enum tutti_status explain_death(int status, const struct tutti_attempt *attempt,
                                       struct tutti_error *err)
{
    const char *name = attempt->engine->name;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NO_MEMORY)
        return tutti_fail(err, TUTTI_ERR_NO_MEMORY, "%s ran out of memory", name);
    if (!WIFSIGNALED(status))
        return tutti_fail(err, TUTTI_ERR_INTERNAL, "%s ended with status %d and no answer", name,
                          WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGKILL)
        return tutti_fail(err, TUTTI_ERR_NO_MEMORY, "%s was killed, perhaps for its memory", name);
    return tutti_fail(err, TUTTI_ERR_INTERNAL, "%s died: %s", name, strsignal(WTERMSIG(status)));
}

static enum tutti_status receive(struct race *race, int index, struct tutti_error *err)
{
    const struct tutti_attempt *attempt = &race->attempts[index];
    struct tutti_answer *answer = &race->answers[index];
    struct report report;
    if (!get(race->pipes[index].fd, &report, sizeof report))
        return explain_death(stop(race, index), attempt, err);
    *answer = report.answer;
    answer->algorithm = NULL;
    enum tutti_status status = report.status;
    if (status != TUTTI_OK)
        tutti_error_set(err, "%s", report.error.message);
    else if (answer->verdict == TUTTI_FOUND)
        status = read_algorithm(race->pipes[index].fd, &report, &attempt->instance.problem,
                                &answer->algorithm, err);
    stop(race, index);
    return status;
}

static void stop_from(struct race *race, int first)
{
    for (int i = first; i < race->started; i++)
        if (race->pipes[i].fd >= 0)
            stop(race, i);
}

static enum tutti_status collect(struct race *race, int index, struct tutti_error *err)
{
    struct tutti_answer *answer = &race->answers[index];
    struct tutti_error cause = {""};
    enum tutti_status status = receive(race, index, &cause);
    if (status == TUTTI_ERR_NO_MEMORY) {
        answer->verdict = TUTTI_GAVE_UP;
        answer->is_final = true;
        snprintf(answer->reason, sizeof answer->reason, "%s", cause.message);
    } else if (status != TUTTI_OK) {
        return tutti_fail(err, status, "%s", cause.message);
    }
    if (answer->verdict != TUTTI_GAVE_UP) {
        race->winner = race->end = index;
        stop_from(race, index);
    }
    return TUTTI_OK;
}

static enum tutti_status run(struct race *race, const struct tutti_budget *budget,
                             struct tutti_error *err)
{
    while ((race->running || race->started < race->end) && !tutti_budget_spent(budget)) {
        while (race->started < race->end && race->running < TUTTI_MAX(budget->jobs, 1))
            TUTTI_TRY(start_next(race, err));
        int ready = poll(race->pipes, race->started, POLL_MS);
        if (ready < 0 && errno != EINTR)
            return tutti_fail(err, TUTTI_ERR_SYSTEM, "waiting for a solver: %s", strerror(errno));
        for (int i = 0; ready > 0 && i < race->started; i++)
            if (race->pipes[i].fd >= 0 && race->pipes[i].revents)
                TUTTI_TRY(collect(race, i, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_race(const struct tutti_attempt *attempts, int count,
                             const struct tutti_budget *budget, struct tutti_answer *answers,
                             int *winner, struct tutti_error *err)
{
    memset(answers, 0, count * sizeof *answers);
    struct race race = {
        .attempts = attempts,
        .answers = answers,
        .pipes = tutti_array_create(count, sizeof *race.pipes),
        .children = tutti_array_create(count, sizeof *race.children),
        .end = count,
        .winner = TUTTI_NONE,
    };
    enum tutti_status status = race.pipes && race.children
                                   ? run(&race, budget, err)
                                   : tutti_fail_memory(err, "starting the solvers");
    stop_from(&race, 0);
    *winner = status == TUTTI_OK ? race.winner : TUTTI_NONE;
    for (int i = 0; i < count; i++)
        if (i != *winner) {
            tutti_algorithm_destroy(answers[i].algorithm);
            answers[i].algorithm = NULL;
        }
    free(race.pipes);
    free(race.children);
    return status;
}
