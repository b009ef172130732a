#include "source/formats/arrow/module_object_file.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace {

using arrow::Result;
using arrow::Status;

constexpr int64_t max_piece_bytes = OBJECT_RANGE_BYTES;
constexpr int64_t max_gap_bytes = 32 << 10; /* fetching this much is cheaper than a request */

/* Each range of a group holds one piece while it is read, so many ranges get smaller pieces. */
int64_t choose_piece_bytes(size_t ranges) {
    constexpr int64_t all_pieces_bytes = 2 * int64_t{OBJECT_WINDOW_BYTES};
    constexpr int64_t min_piece_bytes = 512 << 10;
    int64_t share = all_pieces_bytes / std::max<int64_t>(static_cast<int64_t>(ranges), 1);
    return std::clamp(share, min_piece_bytes, max_piece_bytes);
}

} // namespace

/* Pieces come by offset. One that overlaps the last, as in a damaged file, is left out. */
void ObjectFile::add_piece(const Piece &piece, int64_t max_bytes) {
    if (!pieces_.empty()) {
        Piece &last = pieces_.back();
        int64_t gap = piece.offset - (last.offset + last.size);
        if (gap < 0) return;
        if (gap <= max_gap_bytes && last.size + gap + piece.size <= max_bytes) {
            last.size += gap + piece.size;
            last.unread_bytes += piece.size;
            last.turn = std::min(last.turn, piece.turn);
            return;
        }
    }
    pieces_.push_back(piece);
}

void ObjectFile::expect(const std::vector<std::vector<arrow::io::ReadRange>> &groups) {
    int64_t piece_bytes = choose_piece_bytes(groups.empty() ? 0 : groups[0].size());
    std::vector<Piece> pieces;
    for (size_t group = 0; group < groups.size(); group++) {
        for (const auto &range : groups[group]) {
            if (range.offset < 0 || range.length > size_ - range.offset) continue;
            for (int64_t done = 0; done < range.length; done += piece_bytes) {
                int64_t size = std::min(piece_bytes, range.length - done);
                double part = static_cast<double>(done) / static_cast<double>(range.length);
                pieces.push_back({range.offset + done, size, size,
                                  static_cast<double>(group) + part, false, nullptr});
            }
        }
    }
    std::sort(pieces.begin(), pieces.end(),
              [](const Piece &a, const Piece &b) { return a.offset < b.offset; });

    const std::lock_guard<std::mutex> guard(lock_);
    pieces_.clear();
    for (const Piece &piece : pieces) add_piece(piece, piece_bytes);
    turns_.resize(pieces_.size());
    std::iota(turns_.begin(), turns_.end(), 0);
    std::stable_sort(turns_.begin(), turns_.end(),
                     [&](size_t a, size_t b) { return pieces_[a].turn < pieces_[b].turn; });
    next_turn_ = 0;
    ahead_bytes_ = 0;
}

/* The caller holds the lock. */
void ObjectFile::start(Piece &piece) {
    if (piece.fetch || piece.unread_bytes <= 0) return;
    piece.fetch = std::make_shared<Fetch>(object_, size_, piece.offset, piece.size);
    piece.is_ahead = true;
    ahead_bytes_ += piece.size;
}

/* Gives a piece that is being fetched and has position in it, and counts its bytes from there up to
 * end as read. */
ObjectFile::Piece ObjectFile::take(int64_t position, int64_t end) {
    const std::lock_guard<std::mutex> guard(lock_);
    auto piece = std::partition_point(pieces_.begin(), pieces_.end(), [&](const Piece &each) {
        return each.offset + each.size <= position;
    });
    bool is_within = piece != pieces_.end() && piece->offset <= position;
    if (!is_within || piece->unread_bytes <= 0) {
        if (!is_within && piece != pieces_.end()) end = std::min(end, piece->offset);
        int64_t size = std::min(end - position, max_piece_bytes);
        return {position, size,  0,
                0,        false, std::make_shared<Fetch>(object_, size_, position, size)};
    }
    start(*piece);
    Piece taken = *piece;
    piece->unread_bytes -= std::min(end, piece->offset + piece->size) - position;
    if (piece->unread_bytes <= 0) piece->fetch.reset();
    if (piece->is_ahead) ahead_bytes_ -= piece->size;
    piece->is_ahead = false;
    while (next_turn_ < turns_.size() && ahead_bytes_ < OBJECT_WINDOW_BYTES)
        start(pieces_[turns_[next_turn_++]]);
    return taken;
}

Result<int64_t> ObjectFile::ReadAt(int64_t position, int64_t size, void *out) {
    if (position < 0 || position > size_ || size < 0)
        return Status::Invalid("a read lies outside the file");
    int64_t end = position + std::min(size, size_ - position);
    for (int64_t at = position; at < end;) {
        Piece piece = take(at, end);
        const auto &bytes = piece.fetch->await();
        if (!bytes.ok()) return Status::IOError(OBJECT_FETCH_FAILED, bytes.status().message());
        int64_t copied = std::min(end, piece.offset + piece.size) - at;
        std::memcpy(static_cast<char *>(out) + (at - position),
                    (*bytes)->data() + (at - piece.offset), copied);
        at += copied;
    }
    return end - position;
}

Result<std::shared_ptr<arrow::Buffer>> ObjectFile::ReadAt(int64_t position, int64_t size) {
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(std::min(size, size_)));
    ARROW_ASSIGN_OR_RAISE(int64_t got, ReadAt(position, buffer->size(), buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(got));
    return std::shared_ptr<arrow::Buffer>(std::move(buffer));
}

Result<int64_t> ObjectFile::Read(int64_t size, void *out) {
    ARROW_ASSIGN_OR_RAISE(int64_t got, ReadAt(position_, size, out));
    position_ += got;
    return got;
}

Result<std::shared_ptr<arrow::Buffer>> ObjectFile::Read(int64_t size) {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, size));
    position_ += buffer->size();
    return buffer;
}

Status ObjectFile::Seek(int64_t position) {
    position_ = position;
    return Status::OK();
}

Result<int64_t> ObjectFile::Tell() const {
    return position_;
}

Result<int64_t> ObjectFile::GetSize() {
    return size_;
}

/* There is nothing to close: each request has its own connection from Arrow's pool. */
Status ObjectFile::Close() {
    return Status::OK();
}

bool ObjectFile::closed() const {
    return false;
}
