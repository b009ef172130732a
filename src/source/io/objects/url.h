/* url: the spelling of a place in an object store, SCHEME://BUCKET/KEY. The key is taken as it is
 * written, without percent escapes, as the vendors' own tools take it. These functions keep no
 * state, and contact nothing. */
#pragma once
#include "base/error.h"

/* Whether text starts with a scheme and "://", whether or not feederd can read that scheme. */
bool url_has_scheme(const char *text);

/* The size of "SCHEME://BUCKET" at the start of a URL. */
size_t url_root_size(const char *url);

/* For any path or URL. Fails if it is a URL with a password or a token in it, which the error does
 * not quote, or one that has lost a slash, and so would pass for a relative path. */
int url_check_spelling(const char *text, struct error *err);

/* Fails unless a URL has the scheme of an object store and the plain name of a bucket. */
int url_check_root(const char *url, struct error *err);
