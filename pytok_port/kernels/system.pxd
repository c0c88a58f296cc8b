# What the kernels ask of the operating system and of the interpreter.

from pytok_port.kernels.native cimport isize

cdef extern from *:
    """
    #include <errno.h>
    #include <poll.h>
    #include <sched.h>
    #include <sys/mman.h>
    #include <time.h>
    #include <unistd.h>
    #ifdef __GLIBC__
    #include <malloc.h>
    #define pytok_trim_heap() ((void)malloc_trim(0))
    #else
    #define pytok_trim_heap() ((void)0)
    #endif
    #ifdef MADV_HUGEPAGE
    #define pytok_want_huge_pages(address, size) ((void)madvise(address, size, MADV_HUGEPAGE))
    #else
    #define pytok_want_huge_pages(address, size) ((void)0)
    #endif
    static inline void *pytok_map_file(int descriptor, size_t size) {
        void *address = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
        return address == MAP_FAILED ? NULL : address;
    }
    #define pytok_last_error() errno
    static inline int pytok_has_input(int descriptor) {
        struct pollfd watched = {descriptor, POLLIN, 0};
        return poll(&watched, 1, 0) != 0;
    }
    static inline void pytok_wait_for_hangup(int descriptor) {
        struct pollfd watched = {descriptor, POLLHUP, 0};
        while (poll(&watched, 1, -1) < 1) {}
    }
    static inline double pytok_seconds(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec + now.tv_nsec * 1e-9;
    }
    """
    enum: EINTR
    int last_error "pytok_last_error"() noexcept nogil
    isize read_some "read"(int descriptor, void* target, size_t size) noexcept nogil
    isize write_some "write"(int descriptor, const void* source, size_t size) noexcept nogil
    bint has_input "pytok_has_input"(int descriptor) noexcept nogil
    void wait_for_hangup "pytok_wait_for_hangup"(int descriptor) noexcept nogil
    double monotonic_seconds "pytok_seconds"() noexcept nogil
    int let_others_run "sched_yield"() noexcept nogil
    void exit_now "_exit"(int status) noexcept nogil
    # Gives NULL if it fails.
    void* map_file "pytok_map_file"(int descriptor, size_t size) noexcept nogil
    int unmap "munmap"(void* address, size_t size) noexcept nogil
    void trim_heap "pytok_trim_heap"() noexcept nogil
    void want_huge_pages "pytok_want_huge_pages"(void* address, size_t size) noexcept nogil
    # Runs Python's signal handlers, and raises what they raise.
    int check_signals "PyErr_CheckSignals"() except -1
    int lend_bytes "PyBuffer_FillInfo"(
        Py_buffer* view, object owner, void* data, isize size, bint is_read_only, int flags
    ) except -1
