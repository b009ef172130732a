#include "source/formats/arrow/module_stores.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/config.h>
#include <arrow/util/thread_pool.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <random>

/* Earlier releases cannot be given a way to retry with a URL. They retry at a fixed pace. */
#if defined(ARROW_S3) && ARROW_VERSION_MAJOR >= 27
#define SETS_RETRIES
#include <arrow/filesystem/s3fs.h>
#endif

namespace {

using arrow::Result;
using arrow::Status;

#ifdef SETS_RETRIES
/* Waits twice as long before each retry, and spreads out those of requests that failed together. */
class Backoff : public arrow::fs::S3RetryStrategy {
  public:
    Backoff() {
        const char *given = std::getenv("AWS_MAX_ATTEMPTS");
        int64_t attempts = given ? std::strtoll(given, nullptr, 10) : 0;
        if (attempts > 0) max_attempts_ = attempts;
    }

    bool ShouldRetry(const AWSErrorDetail &error, int64_t retries) override {
        return error.should_retry && retries + 1 < max_attempts_;
    }

    int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail &, int64_t retries) override {
        int64_t longest_ms = first_delay_ms << std::min(retries, max_doublings);
        std::random_device random;
        return std::uniform_int_distribution<int64_t>(longest_ms / 2, longest_ms)(random);
    }

  private:
    static constexpr int64_t first_delay_ms = 100;
    static constexpr int64_t max_doublings = 7;
    int64_t max_attempts_ = 8;
};
#endif

/* The libcurl inside a pyarrow wheel does not know where each system keeps its certificates. */
std::string find_certificates() {
    for (const char *variable : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
        const char *given = std::getenv(variable);
        if (given && *given) return given;
    }
    for (const char *path : {"/etc/ssl/certs/ca-certificates.crt",
                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"})
        if (access(path, R_OK) == 0) return path;
    return "";
}

/* Newer releases keep each kind of store in a library beside libarrow, as libarrow_s3.so.2700 is
 * beside libarrow.so.2700. Older ones have them built in. */
Status load_library_for(const std::string &scheme) {
    Dl_info core;
    if (!dladdr(reinterpret_cast<void *>(&arrow::fs::EnsureFinalized), &core)) return Status::OK();
    std::string path = core.dli_fname;
    size_t suffix = path.rfind(".so");
    if (suffix == std::string::npos) return Status::OK();
    path.insert(suffix, scheme == "s3" ? "_s3" : scheme == "gs" ? "_gcs" : "_azure");
    if (access(path.c_str(), F_OK) < 0) return Status::OK();
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD)) return Status::OK();
    return arrow::fs::LoadFileSystemFactories(path.c_str());
}

/* root is SCHEME://BUCKET. The path of the result is that of the bucket. */
Result<StorePath> connect(const std::string &root) {
    std::string scheme = root.substr(0, root.find(':'));
    ARROW_RETURN_NOT_OK(load_library_for(scheme));
    StorePath bucket;
#ifdef SETS_RETRIES
    if (scheme == "s3") {
        std::shared_ptr<arrow::fs::S3RetryStrategy> backoff = std::make_shared<Backoff>();
        ARROW_ASSIGN_OR_RAISE(bucket.files, arrow::fs::FileSystemFromUriAndOptions(
                                                root, {{"retry_strategy", backoff}}, &bucket.path));
        return bucket;
    }
#endif
    /* Google's client would otherwise retry for 15 minutes. */
    std::string query = scheme == "gs" ? "?retry_limit_seconds=15" : "";
    ARROW_ASSIGN_OR_RAISE(bucket.files, arrow::fs::FileSystemFromUri(root + query, &bucket.path));
    return bucket;
}

std::mutex buckets_lock;
std::map<std::string, StorePath> buckets; /* by their SCHEME://BUCKET; guarded by buckets_lock */

/* The AWS library must be shut down before its static objects are destroyed. */
void disconnect() {
    const std::lock_guard<std::mutex> guard(buckets_lock);
    arrow::fs::EnsureFinalized();
    buckets.clear();
}

Result<StorePath> find_bucket(const std::string &root) {
    const std::lock_guard<std::mutex> guard(buckets_lock);
    auto known = buckets.find(root);
    if (known != buckets.end()) return known->second;
    if (buckets.empty()) {
        ARROW_RETURN_NOT_OK(arrow::io::SetIOThreadPoolCapacity(OBJECT_CONNECTIONS));
        ARROW_RETURN_NOT_OK(arrow::fs::Initialize({find_certificates(), ""}));
    }
    auto bucket = connect(root);
    /* What is registered last runs first, so this must follow whatever connect has set up. */
    if (std::atexit(disconnect) != 0) return Status::OutOfMemory("cannot register a shutdown");
    if (bucket.ok()) buckets.emplace(root, *bucket);
    return bucket;
}

Result<std::shared_ptr<arrow::Buffer>> fetch_range(const StorePath &object, int64_t object_bytes,
                                                   int64_t offset, int64_t size) {
    /* Given the size, Arrow does not ask the store for it. */
    arrow::fs::FileInfo info(object.path, arrow::fs::FileType::File);
    info.set_size(object_bytes);
    ARROW_ASSIGN_OR_RAISE(auto file, object.files->OpenInputFile(info));
    ARROW_ASSIGN_OR_RAISE(auto bytes, file->ReadAt(offset, size));
    if (bytes->size() != size) return Status::IOError("it sent only a part of a range");
    return bytes;
}

} // namespace

Result<StorePath> find_store(const std::string &url) {
    size_t root_size = std::min(url.find('/', url.find("://") + 3), url.size());
    ARROW_ASSIGN_OR_RAISE(StorePath found, find_bucket(url.substr(0, root_size)));
    found.path += url.substr(root_size);
    /* An Azure URL may name only the account, and have the container in its path. */
    if (found.path.starts_with('/')) found.path.erase(0, 1);
    return found;
}

Fetch::Fetch(const StorePath &object, int64_t object_bytes, int64_t offset, int64_t size)
    : bytes_(arrow::DeferNotOk(arrow::io::default_io_context().executor()->Submit(
          stop_.token(), fetch_range, object, object_bytes, offset, size))) {}

Fetch::~Fetch() {
    stop_.RequestStop();
}

const Result<std::shared_ptr<arrow::Buffer>> &Fetch::await() const {
    return bytes_.result();
}
