/* module_object_file: an object in a store as a file that Arrow's Parquet reader can read.
 * Arrow's own pre_buffer keeps all that it has fetched until the file is closed. This keeps only a
 * window of the ranges that it is told to expect. Any thread may call ReadAt. */
#pragma once
#include <arrow/io/interfaces.h>

#include <mutex>

#include "source/formats/arrow/module_stores.h"

class ObjectFile : public arrow::io::RandomAccessFile {
  public:
    ObjectFile(StorePath object, int64_t size) : object_(std::move(object)), size_(size) {}

    /* Says which ranges will be read, once each. The groups are read one after another, and the
     * ranges of a group side by side. Any other bytes are fetched when they are read. */
    void expect(const std::vector<std::vector<arrow::io::ReadRange>> &groups);

    using RandomAccessFile::ReadAt;
    arrow::Result<int64_t> ReadAt(int64_t position, int64_t size, void *out) override;
    arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t size) override;

    arrow::Result<int64_t> Read(int64_t size, void *out) override;
    arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override;
    arrow::Status Seek(int64_t position) override;
    arrow::Result<int64_t> Tell() const override;
    arrow::Result<int64_t> GetSize() override;
    arrow::Status Close() override;
    bool closed() const override;

  private:
    /* What one request fetches. It may have short gaps between the ranges that it is for. */
    struct Piece {
        int64_t offset = 0;
        int64_t size = 0;
        int64_t unread_bytes = 0; /* of those ranges */
        double turn = 0;          /* its group's number, plus how far into its range it starts */
        bool is_ahead = false;    /* it has been started, and none of it has been read */
        std::shared_ptr<Fetch> fetch; /* from its start until nothing is unread */
    };

    void add_piece(const Piece &piece, int64_t max_bytes);
    void start(Piece &piece);
    Piece take(int64_t position, int64_t end);

    const StorePath object_;
    const int64_t size_;
    int64_t position_ = 0; /* for Read */

    std::mutex lock_;           /* guards the fields below */
    std::vector<Piece> pieces_; /* by offset, without overlaps */
    std::vector<size_t> turns_; /* their indexes, in the order in which they will be needed */
    size_t next_turn_ = 0;
    int64_t ahead_bytes_ = 0; /* of the pieces that are ahead */
};
