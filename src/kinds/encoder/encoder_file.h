/* encoder_file: reads the encoder.json that feederctl exports. Its format is in docs/clicks.md. */
#pragma once
#include "kinds/encoder/encoder.h"
#include "kinds/kind.h"

/* Replaces an encoder that was made from the settings by the fitted one in their encoder_path. If
 * the settings list any fields, those must be the file's. Call encoder_free after success or
 * failure. */
int encoder_file_load(struct encoder *encoder, const struct encoder_settings *settings,
                      const struct index_job *job, struct error *err);
