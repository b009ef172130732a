#include "source/io/objects/object_store.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/array.h"
#include "source/io/objects/url.h"
#include "source/module_path.h"

/* Arrow uploads to S3 in parts of 10 MiB, and S3 takes 10,000 parts. */
#define MAX_S3_UPLOAD_BYTES (UINT64_C(10000) * (10 << 20))

static pthread_once_t loading = PTHREAD_ONCE_INIT;
static const struct object_module *module; /* NULL if it could not be loaded */
static struct error load_error;

static void load_module(void) {
    /* Arrow's log of requests would show their tokens, and goes to standard output. */
    if (getenv("ARROW_S3_LOG_LEVEL")) setenv("ARROW_S3_LOG_LEVEL", "off", 1);
    module = module_load(OBJECT_MODULE_SYMBOL, "object storage", &load_error);
}

static int prepare(const char *url, struct error *err) {
    TRY(url_check_root(url, err));
    pthread_once(&loading, load_module);
    if (module) return 0;
    *err = load_error;
    return error_code(-ENOTSUP);
}

/* What a failure means, and what to do about it. */
struct diagnosis {
    int code;
    const char *problem;
    const char *remedy;
    const char *const *signs; /* any of these in Arrow's words; NULL-terminated */
};

#define SIGNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Arrow has one status for all of these, so only its words tell them apart. The first row counts.
 */
static const struct diagnosis diagnoses[] = {
    {-EREMOTEIO, "the store's certificate cannot be verified",
     "install ca-certificates, or set AWS_CA_BUNDLE to a file with its authority's certificate",
     SIGNS("curlCode: 60,", "curlCode: 77,", "CURL error [60]")},
    {-EREMOTEIO, "the store does not answer in TLS",
     "if it serves plain HTTP, start AWS_ENDPOINT_URL with http://",
     SIGNS("wrong version number", "packet length too long")},
    {-EHOSTUNREACH, "cannot reach the store",
     "check the network, and AWS_ENDPOINT_URL if it is set",
     SIGNS("AWS Error NETWORK_CONNECTION", "HTTP status 502", "HTTP status 504", "CURL error [",
           "Fail to get a new connection")},
    {-EREMOTEIO, "the store has no such bucket",
     "check its name, and AWS_ENDPOINT_URL if it is set",
     SIGNS("AWS Error NO_SUCH_BUCKET", "' not found")},
    {-EACCES, "the store refuses access",
     "check the credentials in the daemon's environment, and what they permit",
     SIGNS("AWS Error ACCESS_DENIED", "AWS Error SIGNATURE_DOES_NOT_MATCH",
           "AWS Error INVALID_ACCESS_KEY_ID", "ExpiredToken", "InvalidToken", "HTTP status 403",
           "PERMISSION_DENIED", "UNAUTHENTICATED", "Azure Error: [Auth")},
    {-EHOSTUNREACH, "the store is overloaded or limits requests",
     "load it again later, or raise AWS_MAX_ATTEMPTS",
     SIGNS("AWS Error SLOW_DOWN", "AWS Error SERVICE_UNAVAILABLE", "AWS Error THROTTLING",
           "HTTP status 503", "HTTP status 429")},
    {-ENOTSUP, "the Arrow that feederd was built with lacks this kind of store",
     "build feederd with the Arrow of `pip install pyarrow`",
     SIGNS("Unrecognized filesystem type", "compiled without")},
    {-EREMOTEIO, "the request to the store failed",
     "check the URL and the credentials, and AWS_REGION and AWS_ENDPOINT_URL if they are set",
     SIGNS("")},
};

static const struct diagnosis *diagnose(const char *words) {
    for (const struct diagnosis *row = diagnoses;; row++) {
        assert(row < diagnoses + COUNT_OF(diagnoses));
        for (const char *const *sign = row->signs; *sign; sign++)
            if (strstr(words, *sign)) return row;
    }
}

/* A store, or a proxy before it, may quote the request in its answer. Only the start of a secret is
 * compared, since the text may end within a long token. */
static void hide_secrets(char *text) {
    enum { MIN_SECRET_BYTES = 8, COMPARED_BYTES = 32 };
    static const char *const variables[] = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                                            "AWS_ACCESS_KEY_ID", "AZURE_CLIENT_SECRET"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *secret = getenv(variables[i]);
        if (!secret || strlen(secret) < MIN_SECRET_BYTES) continue;
        for (char *at = text; *at; at++)
            if (strncmp(at, secret, strnlen(secret, COMPARED_BYTES)) == 0)
                memset(at, '*', strnlen(at, strlen(secret)));
    }
}

int object_store_explain(const char *words, struct error *err) {
    /* What comes before this only repeats the URL. */
    const char *cause = strstr(words, "AWS Error ");
    char shown[sizeof(struct object_fault)];
    snprintf(shown, sizeof shown, "%s", cause ? cause : words);
    const struct diagnosis *diagnosis = diagnose(shown);
    hide_secrets(shown);
    return error_set(err, diagnosis->code, "%s (%.400s); %s", diagnosis->problem, shown,
                     diagnosis->remedy);
}

static int explain(const struct object_fault *fault, struct error *err) {
    if (fault->is_absent) return error_set(err, -ENOENT, "no such object; check the URL");
    object_store_explain(fault->text, err);
    assert(err->code < 0);
    return err->code;
}

int object_store_describe(const char *url, struct object_version *version, struct error *err) {
    TRY(prepare(url, err));
    struct object_headers headers;
    struct object_fault fault;
    if (!module->describe(url, &headers, &fault)) return explain(&fault, err);
    if (!headers.etag[0])
        return error_set(err, -EREMOTEIO,
                         "the store gives no ETag, so feederd could not tell when the object "
                         "changes; check AWS_ENDPOINT_URL, or copy the data to a disk");
    *version = (struct object_version){.size_bytes = headers.size_bytes};
    digest_chain(&version->content, &headers.size_bytes, sizeof headers.size_bytes);
    digest_chain(&version->content, headers.etag, strlen(headers.etag));
    version->upload = version->content;
    digest_chain(&version->upload, headers.written, strlen(headers.written));
    return 0;
}

int object_store_check_version(const char *url, const struct object_version *version,
                               struct error *err) {
    struct object_version now;
    int rc = object_store_describe(url, &now, err);
    if (rc < 0 && rc != -ENOENT) return rc;
    if (rc == 0 && memcmp(&now.upload, &version->upload, sizeof now.upload) == 0) return 0;
    return error_set(err, -ESTALE, CHANGED_WHILE_READ);
}

struct name_receiver {
    object_name_fn *take;
    void *context;
    struct error *err;
    int rc;
};

static bool pass_name(void *context, const char *name, uint64_t size_bytes) {
    struct name_receiver *receiver = context;
    receiver->rc = receiver->take(receiver->context, name, size_bytes, receiver->err);
    return receiver->rc >= 0;
}

int object_store_list(const char *url, bool is_recursive, object_name_fn *take, void *context,
                      struct error *err) {
    TRY(prepare(url, err));
    struct name_receiver receiver = {.take = take, .context = context, .err = err};
    struct object_fault fault;
    if (!module->list(url, is_recursive, pass_name, &receiver, &fault)) return explain(&fault, err);
    return MIN(receiver.rc, 0);
}

int object_store_start(struct object_range *range, const char *url, uint64_t object_bytes,
                       struct error *err) {
    assert(!range->fetch && range->size > 0 && range->offset + range->size <= object_bytes);
    TRY(prepare(url, err));
    struct object_fault fault;
    range->fetch = module->start_fetch(url, object_bytes, range->offset, range->size, &fault);
    return range->fetch ? 0 : explain(&fault, err);
}

int object_store_await(const struct object_range *range, const char **bytes, struct error *err) {
    assert(range->fetch);
    struct object_fault fault;
    *bytes = module->await_fetch(range->fetch, &fault);
    return *bytes ? 0 : explain(&fault, err);
}

void object_store_end(struct object_range *range) {
    if (range->fetch) module->end_fetch(range->fetch);
    range->fetch = NULL;
}

int object_store_put(const char *url, int fd, uint64_t size, struct error *err) {
    TRY(prepare(url, err));
    if (span_starts_with(span_of(url), span_of("abfs")))
        return error_set(err, -ENOTSUP,
                         "Arrow cannot make a blob in Azure appear all at once; write to a folder, "
                         "and upload that with azcopy");
    if (span_starts_with(span_of(url), span_of("s3:")) && size > MAX_S3_UPLOAD_BYTES)
        return error_set(err, -EFBIG,
                         "this is over 97 GiB, the most that Arrow uploads to S3; write to a "
                         "folder, and upload that with `aws s3 cp`");
    struct object_fault fault;
    return module->put(url, fd, size, &fault) ? 0 : object_store_explain(fault.text, err);
}
