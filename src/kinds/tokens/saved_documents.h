/* saved_documents: the documents of a block as a part holds them. Which split a document goes to,
 * and how wide the index's ids are, is settled only when the parts are joined. */
#pragma once
#include "kinds/tokens/documents.h"

int documents_save(const struct documents *documents, struct array *bytes, struct error *err);

/* Replaces the documents by saved ones. Fails with -EBADMSG if those make no sense. */
int documents_load(struct documents *documents, const struct token_vocabulary *vocabulary,
                   struct span *bytes, struct error *err);
