/* guess_text: tells running text from records, for a caller whose rows are documents. Prose may
 * start like any format, so this asks for more evidence than the formats' own tests do. These
 * functions look at a reader's pending bytes, and change nothing. */
#pragma once
#include "source/formats/reader.h"

/* Whether the file's name marks it as plain text, the caller can use that, and the content is
 * neither JSON records nor delimited text under a header with one of the caller's columns. */
bool guess_is_plain_text(const struct reader *reader);

/* Whether the file has so many control characters that it is no text in UTF-8 or the like. */
bool guess_is_binary(const struct reader *reader);
