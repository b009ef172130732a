/* encoder_file: reads the encoder.json that feederctl exports. Its format is in docs/clicks.md. */
#pragma once
#include "kinds/encoder/encoder.h"

/* Replaces the config's encoder by the fitted one of encoder_path. If the config has any fields,
 * they must be the same. */
int saved_encoder_load(struct encoder *encoder, const struct index_job *job, struct error *err);
