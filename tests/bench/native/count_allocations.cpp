// A library to preload. It counts a process's calls of glibc's allocator, operator new included, in the first
// eight bytes of the file that ALLOCATION_COUNT names. A tracing profiler would slow the proxy, which then
// works in larger batches and so seems to allocate less.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

namespace {

std::atomic<std::uint64_t>* count = nullptr;

[[gnu::constructor]] void map_count() {
  const char* path = std::getenv("ALLOCATION_COUNT");
  const int file = path != nullptr ? open(path, O_RDWR) : -1;
  void* memory = mmap(nullptr, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  close(file);
  count = static_cast<std::atomic<std::uint64_t>*>(memory);
}

void* counted(void* memory) {
  if (count != nullptr) count->fetch_add(1, std::memory_order_relaxed);
  return memory;
}

}  // namespace

extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t items, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) { return counted(__libc_malloc(size)); }
void* calloc(size_t items, size_t size) { return counted(__libc_calloc(items, size)); }
void* realloc(void* memory, size_t size) { return counted(__libc_realloc(memory, size)); }
void* memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = memalign(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
