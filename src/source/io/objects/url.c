#include "source/io/objects/url.h"

#include <assert.h>

#include "base/array.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define AFTER_SCHEME "://"

static size_t scheme_size(const char *text) {
    return strspn(text, LETTERS DIGITS "+");
}

bool url_has_scheme(const char *text) {
    size_t size = scheme_size(text);
    return size > 0 && strncmp(text + size, AFTER_SCHEME, strlen(AFTER_SCHEME)) == 0;
}

static struct span bucket_of(const char *url) {
    assert(url_has_scheme(url));
    const char *start = url + scheme_size(url) + strlen(AFTER_SCHEME);
    return (struct span){start, strcspn(start, "/")};
}

size_t url_root_size(const char *url) {
    struct span bucket = bucket_of(url);
    return (size_t)(bucket.data - url) + bucket.size;
}

/* A secret key may have slashes, so its "@" may come after what looks like the bucket. */
static bool has_password(const char *url) {
    struct span bucket = bucket_of(url);
    for (size_t i = 0; i < bucket.size; i++) {
        bool starts_default = bucket.data[i + 1] == '-'; /* as in ${NAME:-DEFAULT} */
        if (bucket.data[i] == ':' && !starts_default) return strchr(bucket.data + i, '@') != NULL;
    }
    return false;
}

static bool has_token(const char *url) {
    static const char *const parameters[] = {
        "sig=", "signature=", "secret=", "secret_key=", "token="};
    const char *query = strchr(url, '?');
    for (size_t i = 0; query && i < COUNT_OF(parameters); i++)
        if (strcasestr(query, parameters[i])) return true;
    return false;
}

static int fail_for_secret(const char *url, struct error *err) {
    return error_set(err, -EINVAL,
                     "this %.*s:// URL has a password or a token in it; take that out, and give "
                     "the daemon its credentials in the environment, such as AWS_ACCESS_KEY_ID "
                     "and AWS_SECRET_ACCESS_KEY",
                     (int)scheme_size(url), url);
}

static bool has_scheme(const char *url, const char *scheme) {
    return scheme_size(url) == strlen(scheme) && strncmp(url, scheme, strlen(scheme)) == 0;
}

static bool has_azure_scheme(const char *url) {
    return has_scheme(url, "abfs") || has_scheme(url, "abfss");
}

static bool has_store_scheme(const char *url) {
    return has_scheme(url, "s3") || has_scheme(url, "gs") || has_azure_scheme(url);
}

int url_check_spelling(const char *text, struct error *err) {
    if (url_has_scheme(text))
        return has_password(text) || has_token(text) ? fail_for_secret(text, err) : 0;
    int size = (int)scheme_size(text);
    if (!has_store_scheme(text) || text[size] != ':' || !strchr(text, '/')) return 0;
    return error_set(err, -EINVAL,
                     "a URL starts with %.*s://, and this has lost a slash, as it does in Python's "
                     "pathlib; for a local path of that name, put ./ in front",
                     size, text);
}

int url_check_root(const char *url, struct error *err) {
    if (has_password(url)) return fail_for_secret(url, err);
    if (!has_store_scheme(url))
        return error_set(err, -ENOTSUP,
                         "feederd cannot read %.*s:// URLs; give a path on this machine, or a URL "
                         "that starts with s3://, gs:// or abfs://",
                         (int)scheme_size(url), url);
    struct span bucket = bucket_of(url);
    /* Azure's URLs have CONTAINER@ACCOUNT. */
    const char *allowed = has_azure_scheme(url) ? LETTERS DIGITS "-._@" : LETTERS DIGITS "-._";
    if (bucket.size && strspn(bucket.data, allowed) == bucket.size) return 0;
    return error_set(err, -EINVAL,
                     "this %.*s:// URL does not start with the name of a bucket, which has only "
                     "letters, digits, '-', '.' and '_'; a wildcard may only come after it, and "
                     "a server's address belongs in AWS_ENDPOINT_URL",
                     (int)scheme_size(url), url);
}
