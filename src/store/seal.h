/* seal: a mark on an index file which says that it has been verified, and not written to since.
 *
 * An index's mtime says when it was last used, so its times alone cannot show that it is unchanged.
 * In a sealed file, the nanoseconds of the mtime are a hash of the seconds, the inode and the size.
 * Any write sets another mtime, and a copy has another inode. So either one breaks the seal, and so
 * does a file system that keeps coarser times. */
#pragma once
#include <stdbool.h>

bool seal_is_intact(int fd);

/* Sets the file's mtime, if that may be set. A sealed one is right to within a second. */
void seal_set(int fd, double seconds_ago, bool sealed);

/* The same, leaving the file sealed if it was. */
void seal_keeping_touch(int fd, double seconds_ago);
