/* Both tokenizers, and lowering the case. */
#include "kinds/pairs/tokenizer.h"
#include "fuzz.h"
#include "kinds/pairs/unicode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span given = {(const char *)data, size};
    struct array text = {0}, tokens = {0};
    struct error err;
    if (!size || !text_valid(given)) return 0;
    FUZZ_CHECK((size % 2 ? unicode_lower(&text, given, &err)
                         : array_append(&text, data, size, &err)) == 0);
    given = (struct span){text.data, text.size};
    FUZZ_CHECK(tokenize_treebank(given, &tokens, &err) == 0 &&
               tokenize_whitespace(given, &tokens, &err) == 0);
    const struct span *token = tokens.data;
    for (size_t i = 0; i < tokens.size / sizeof *token; i++)
        FUZZ_CHECK(token[i].size && text_valid(token[i]) &&
                   !memchr(token[i].data, ' ', token[i].size));
    array_free(&text);
    array_free(&tokens);
    return 0;
}
