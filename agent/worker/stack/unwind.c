#include "unwind.h"

#include <fcntl.h>
#include <string.h>
#include <sys/user.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

/* libdw's callbacks for files get no context. */
static const struct unwinder *current;

/* libdw reads the vDSO and a deleted library from memory, but would look for any other among our own files. */
static int find_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base, char **path, Elf **elf) {
    AUTO_FREE char *link = xformat("/proc/%d/exe", current->pid);
    AUTO_FREE char *program = path_of_symlink(link);
    AUTO_FREE char *top = path_of_symlink(PATH("/proc/%d/root", current->pid));
    const char *theirs = streq(top, "/") || !top ? name : after_prefix(name, top);
    if (!streq(name, program) && (*name != '/' || has_suffix(name, " (deleted)")))
        return dwfl_linux_proc_find_elf(module, context, name, base, path, elf);
    int fd = streq(name, program) ? file_open(link, NULL) : theirs ? rootfs_open(current->root, theirs, NULL) : -1;
    *path = fd < 0 ? NULL : xformat("%s%s", current->root, theirs ? theirs : name);
    return fd < 0 ? -1 : fd;
}

static pid_t next_thread(UNUSED Dwfl *session, UNUSED void *context, UNUSED void **thread) {
    return 0;
}

static bool get_thread(UNUSED Dwfl *session, UNUSED pid_t id, void *context, void **thread) {
    *thread = context;
    return true;
}

static bool read_bytes(const struct unwinder *unwinder, uint64_t address, void *data, size_t length) {
    const struct buffer *copy = &unwinder->thread->stack;
    uint64_t offset = address - unwinder->thread->stack_start;
    return offset < copy->length && copy->length - offset >= length
               ? memcpy(data, copy->data + offset, length) != NULL
               : unwinder->read(unwinder->memory, address, data, length);
}

static bool read_word(UNUSED Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context) {
    bool known = read_bytes(context, address, word, sizeof *word);
#if defined(__aarch64__)
    /* The top of a return address may be a signature, which libdw leaves in. */
    *word &= (UINT64_C(1) << 48) - 1;
#endif
    return known;
}

static bool set_registers(Dwfl_Thread *state, void *context) {
    const struct thread_copy *thread = ((const struct unwinder *)context)->thread;
    dwfl_thread_state_register_pc(state, thread->pc);
    return thread->known == KNOWN_ALL ? dwfl_thread_state_registers(state, 0, DWARF_REGISTERS, thread->registers)
                                      : dwfl_thread_state_registers(state, DWARF_SP, 1, &thread->registers[DWARF_SP]);
}

static int open_module(Dwfl_Module *module, UNUSED void **context, UNUSED const char *name, UNUSED Dwarf_Addr base,
                       UNUSED void *unused) {
    dwfl_module_getelf(module, &(GElf_Addr){0});
    return DWARF_CB_OK;
}

/* libdw learns the processor from a file, and a dead process may have none left. */
bool unwinder_attach(struct unwinder *unwinder, pid_t pid) {
    static const Dwfl_Thread_Callbacks of_threads = {next_thread, get_thread, read_word, set_registers};
    static Elf *ours;
    ours = ours ? ours : elf_begin(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), ELF_C_READ, NULL);
    unwinder->pid = pid;
    return dwfl_report_end(unwinder->session, NULL, NULL) == 0 &&
           dwfl_attach_state(unwinder->session, ours, pid, &of_threads, unwinder);
}

const char *unwinder_open(struct unwinder *unwinder, struct snapshot *snapshot) {
    static char *debug_path;
    static const Dwfl_Callbacks of_files = {find_file, dwfl_standard_find_debuginfo, NULL, &debug_path};
    pid_t pid = snapshot->pid;
    *unwinder = (struct unwinder){dwfl_begin(&of_files), snapshot_read, snapshot, pid};
    current = unwinder;
    unwinder->root = xformat("/proc/self/fd/%d/", open(PATH("/proc/%d/root", pid), O_PATH | O_CLOEXEC));
    debug_path = xformat(":.debug:%susr/lib/debug", unwinder->root);
    int r = unwinder->session ? dwfl_linux_proc_report(unwinder->session, pid) : -1;
    if (r != 0 || !unwinder_attach(unwinder, pid))
        return r > 0 ? strerror(r) : dwfl_errmsg(-1);
    dwfl_getmodules(unwinder->session, open_module, NULL, 0);
    return NULL;
}

static int take_frame(Dwfl_Frame *frame, void *context) {
    struct backtrace *backtrace = context;
    Dwarf_Addr pc = 0;
    bool is_running = false;
    if (!dwfl_frame_pc(frame, &pc, &is_running) || !pc)
        return DWARF_CB_ABORT;
    backtrace->addresses[backtrace->count++] = pc - !is_running;
    return backtrace->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

#if defined(__aarch64__)
/* A signal's handler returns to two instructions that have no unwinding rules, so libdw would skip the function that
 * was interrupted. The kernel has put its registers on the stack, before those for floating point, which have a mark.
 */
static void pass_handler(struct unwinder *unwinder, struct backtrace *backtrace) {
    enum { REACH = 128 * 1024, REGISTERS_BEFORE_MARK = 280 };
    const uint64_t return_from_signal = 0xd4000001d2801168, mark = 0x21046508001;
    struct thread_copy interrupted = *unwinder->thread;
    struct user_regs_struct registers;
    uint64_t word = 0;
    size_t place = 1;
    for (; place < backtrace->count; place++)
        if (read_bytes(unwinder, (backtrace->addresses[place] + 1) & ~UINT64_C(3), &word, sizeof word) &&
            word == return_from_signal)
            break;
    uint64_t start = interrupted.registers[DWARF_SP] & ~UINT64_C(15);
    for (uint64_t at = start;
         place < backtrace->count && at < start + REACH && read_bytes(unwinder, at, &word, sizeof word); at += 16)
        if (word == mark && read_bytes(unwinder, at - REGISTERS_BEFORE_MARK, &registers, sizeof registers)) {
            thread_take_registers(&interrupted, &registers);
            unwinder->thread = &interrupted;
            backtrace->count = place;
            dwfl_getthread_frames(unwinder->session, interrupted.id, take_frame, backtrace);
            unwinder->thread = NULL;
            return;
        }
}
#endif

void unwinder_trace(struct unwinder *unwinder, const struct thread_copy *thread, struct backtrace *backtrace) {
    unwinder->thread = thread;
    if (thread->known)
        dwfl_getthread_frames(unwinder->session, thread->id, take_frame, backtrace);
    if (thread->known && !backtrace->count)
        backtrace->addresses[backtrace->count++] = thread->pc;
#if defined(__aarch64__)
    pass_handler(unwinder, backtrace);
#endif
}

char *module_build_id(Dwfl_Module *module) {
    const unsigned char *bits = NULL;
    int length = dwfl_module_getelf(module, &(GElf_Addr){0}) ? dwfl_module_build_id(module, &bits, &(GElf_Addr){0}) : 0;
    return length > 0 ? hex_encode(bits, (size_t)length) : NULL;
}

json_t *unwinder_describe(const struct unwinder *unwinder, const struct backtrace *backtrace) {
    json_t *frames = json_array();
    for (const uint64_t *address = backtrace->addresses; address < backtrace->addresses + backtrace->count; address++) {
        Dwfl_Module *module = dwfl_addrmodule(unwinder->session, *address);
        GElf_Addr bias = 0;
        if (!dwfl_module_getelf(module, &bias))
            dwfl_module_info(module, NULL, &bias, NULL, NULL, NULL, NULL, NULL);
        AUTO_FREE char *build_id = module_build_id(module);
        AUTO_JSON json_t *frame = json_pack(
            "{sososs}", "module", json_text(dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL)),
            "build_id", json_text(build_id), "address", PATH("0x%jx", (uintmax_t)(*address - bias)));
        frames_describe(module, *address, frame, frames);
    }
    return frames;
}
