#include "source/subwords/helper.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* The current folder, which has the user's data, is taken out of Python's search path. Libraries
 * keep to one thread, since there is a process for each of the indexer's. */
#define PROGRAM                                                                                    \
    "import os, sys\n"                                                                             \
    "sys.path = [folder for folder in sys.path if folder]\n"                                       \
    "os.environ.update(TOKENIZERS_PARALLELISM='false', OPENBLAS_NUM_THREADS='1',\n"                \
    "                  HF_HUB_DISABLE_PROGRESS_BARS='1')\n"                                        \
    "from feederd._subwords.service import main\n"                                                 \
    "main()"

#define INSTALL_REMEDY                                                                             \
    "run pip install 'feederd[tokens]', and set the server key python to that interpreter"

enum { LAST_WORDS_BYTES = 400, EXIT_POLLS = 200, EXIT_POLL_MS = 10 };

struct helper {
    const char *python;
    pid_t pid;      /* 0 if it is not running */
    int connection; /* to its standard input */
    int output;     /* a file in memory that gets what it prints */
    struct array outgoing;
};

struct message_sizes {
    uint64_t fields, payload; /* in bytes */
};

/* Returns 0, or a positive errno. */
static int spawn(helper_t *helper, int input) {
    char *args[] = {(char *)helper->python, "-c", PROGRAM, NULL};
    posix_spawnattr_t attributes;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int files[] = {
        [STDIN_FILENO] = input, [STDOUT_FILENO] = helper->output, [STDERR_FILENO] = helper->output};
    int failure = 0;
    for (int fd = 0; !failure && fd < (int)COUNT_OF(files); fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, files[fd], fd);
    if (!failure)
        failure = posix_spawnp(&helper->pid, args[0], &actions, &attributes, args, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static int start(helper_t *helper, struct error *err) {
    int ends[2];
    helper->output = memfd_create("helper output", MFD_CLOEXEC);
    if (helper->output < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "cannot start its helper process");
    helper->connection = ends[0];
    int failure = spawn(helper, ends[1]);
    close(ends[1]);
    if (!failure) return 0;
    helper->pid = 0;
    return error_set(err, -EIO, "it needs Python, and %s cannot be run: %s; " INSTALL_REMEDY,
                     helper->python, strerror(failure));
}

int helper_start(helper_t **out, const char *python, struct error *err) {
    *out = malloc(sizeof **out);
    if (!*out) return error_memory(err);
    **out = (helper_t){.python = python, .connection = -1, .output = -1};
    int rc = start(*out, err);
    if (rc < 0) helper_stop(out);
    return rc;
}

/* Gives the process so many polls to end by itself, and returns its wait status. */
static int end_process(helper_t *helper, size_t polls) {
    int status = 0;
    while (helper->pid && waitpid(helper->pid, &status, polls ? WNOHANG : 0) == 0) {
        clock_sleep_ms(EXIT_POLL_MS);
        polls--;
        if (!polls) kill(helper->pid, SIGKILL);
    }
    helper->pid = 0;
    return status;
}

void helper_stop(helper_t **handle) {
    helper_t *helper = *handle;
    if (!helper) return;
    if (helper->pid) kill(helper->pid, SIGKILL);
    end_process(helper, 0);
    if (helper->connection >= 0) close(helper->connection);
    if (helper->output >= 0) close(helper->output);
    array_free(&helper->outgoing);
    free(helper);
    *handle = NULL;
}

/* The last line that the process has printed, which for Python names the exception. */
static const char *read_last_words(const helper_t *helper, char buffer[LAST_WORDS_BYTES]) {
    off_t end = lseek(helper->output, 0, SEEK_END);
    ssize_t size =
        pread(helper->output, buffer, LAST_WORDS_BYTES - 1, MAX(end - (LAST_WORDS_BYTES - 1), 0));
    while (size > 0 && buffer[size - 1] == '\n') size--;
    buffer[MAX(size, 0)] = '\0';
    const char *line_end = strrchr(buffer, '\n');
    return line_end ? line_end + 1 : buffer;
}

static int explain_end(helper_t *helper, struct error *err) {
    int status = end_process(helper, EXIT_POLLS);
    if (WIFSIGNALED(status))
        return error_set(err, -EIO,
                         "its helper process was ended by a signal (%s); if memory ran out, lower "
                         "threads or use shorter documents, and reload",
                         strsignal(WTERMSIG(status)));
    char buffer[LAST_WORDS_BYTES];
    const char *words = read_last_words(helper, buffer);
    bool is_installed = *words && !strstr(words, "ModuleNotFoundError");
    return error_set(err, -EIO, "its helper process, in %s, has ended: %s; %s", helper->python,
                     *words ? words : "it printed nothing",
                     is_installed ? "check the tokenizer and that Python" : INSTALL_REMEDY);
}

static bool send_all(const helper_t *helper, const char *data, size_t size) {
    while (size) {
        ssize_t sent = send(helper->connection, data, size, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0) return false;
        data += sent;
        size -= (size_t)sent;
    }
    return true;
}

static int receive(helper_t *helper, size_t size, struct array *out, struct error *err) {
    TRY(array_reserve(out, size, err));
    out->size = 0;
    while (out->size < size) {
        ssize_t got =
            recv(helper->connection, (char *)out->data + out->size, size - out->size, MSG_WAITALL);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) return explain_end(helper, err);
        out->size += (size_t)got;
    }
    return 0;
}

/* The payload has the offset within it of each text and of its own end, and then the texts. */
static int write_request(struct array *out, struct helper_request request, const char *fields,
                         struct error *err) {
    struct message_sizes sizes = {.fields = strlen(fields)};
    out->size = 0;
    TRY(array_append(out, &sizes, sizeof sizes, err));
    TRY(array_append(out, fields, sizes.fields, err));
    sizes.payload = (request.count + 1) * sizeof sizes.payload;
    TRY(array_append(out, &sizes.payload, sizeof sizes.payload, err));
    for (size_t i = 0; i < request.count; i++) {
        sizes.payload += request.texts[i].size;
        TRY(array_append(out, &sizes.payload, sizeof sizes.payload, err));
    }
    for (size_t i = 0; i < request.count; i++)
        if (request.texts[i].size)
            TRY(array_append(out, request.texts[i].data, request.texts[i].size, err));
    memcpy(out->data, &sizes, sizeof sizes);
    return 0;
}

static int send_request(helper_t *helper, struct helper_request request, struct error *err) {
    char *fields = NULL;
    if (json_object_set_new(request.fields, "count", json_integer((json_int_t)request.count)) == 0)
        fields = json_dumps(request.fields, JSON_COMPACT);
    int rc = fields ? write_request(&helper->outgoing, request, fields, err) : error_memory(err);
    free(fields);
    json_decref(request.fields);
    TRY(rc);
    if (!send_all(helper, helper->outgoing.data, helper->outgoing.size))
        return explain_end(helper, err);
    return 0;
}

int helper_ask(helper_t *helper, struct helper_request request, json_t **reply,
               struct array *payload, struct error *err) {
    *reply = NULL;
    TRY(send_request(helper, request, err));
    struct message_sizes sizes;
    TRY(receive(helper, sizeof sizes, payload, err));
    memcpy(&sizes, payload->data, sizeof sizes);
    TRY(receive(helper, sizes.fields, payload, err));
    json_t *fields = json_loadb(payload->data, payload->size, JSON_ALLOW_NUL, NULL);
    const char *fault = json_string_value(json_object_get(fields, "error"));
    int rc = receive(helper, sizes.payload, payload, err);
    if (!rc && !fields) rc = helper_explain_nonsense(err);
    if (!rc && fault) rc = error_set(err, -EIO, "%s", fault);
    if (rc < 0)
        json_decref(fields);
    else
        *reply = fields;
    return rc;
}
