#include "tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "probe/process.h"

#if defined(__aarch64__)
#define JUMP_TO_ITSELF "\x00\x00\x00\x14"
#define CALL_KERNEL "\x01\x00\x00\xd4"
#define PC(r) (r).pc
#define SP(r) (r).sp
#define SET_CALL(r, number, a, b, c) ((r).regs[8] = (number), (r).regs[0] = (a), (r).regs[1] = (b), (r).regs[2] = (c))
#else
#define JUMP_TO_ITSELF "\xeb\xfe"
#define CALL_KERNEL "\x0f\x05"
#define PC(r) (r).rip
#define SP(r) (r).rsp
#define SET_CALL(r, number, a, b, c) ((r).rax = (number), (r).rdi = (a), (r).rsi = (b), (r).rdx = (c))
#endif
enum { CODE_SIZE = sizeof CALL_KERNEL - 1 };

static bool get_registers(pid_t pid, struct user_regs_struct *registers) {
    struct iovec place = {registers, sizeof *registers};
    return ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place) == 0 && place.iov_len == sizeof *registers;
}

static bool set_registers(pid_t pid, struct user_regs_struct registers) {
    return ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}) == 0;
}

/* Runs it to the next start or end of a system call. */
static bool advance(pid_t pid) {
    for (int status = 0, signal = 0;; signal = status >> 16 ? 0 : WSTOPSIG(status)) {
        if (ptrace(PTRACE_SYSCALL, pid, 0L, (long)signal) < 0 || waitpid(pid, &status, __WALL) < 0 ||
            !WIFSTOPPED(status))
            return false;
        if (WSTOPSIG(status) == (SIGTRAP | 0x80))
            return true;
    }
}

/* Takes it to the end of its exec(), and notes the first instruction. */
static bool open_start(pid_t pid, struct held *held, struct user_regs_struct *registers) {
    *held = (struct held){pid, open(PATH("/proc/%d/mem", pid), O_RDWR | O_CLOEXEC)};
    return held->memory >= 0 && get_registers(pid, registers) && advance(pid) && get_registers(pid, registers) &&
           pread(held->memory, held->code, CODE_SIZE, (off_t)(held->address = PC(*registers))) == CODE_SIZE;
}

static bool put_code(const struct held *held, const char *code) {
    return pwrite(held->memory, code, CODE_SIZE, (off_t)held->address) == CODE_SIZE;
}

/* Yama lets only an ancestor attach, unless the process names another. */
static bool admit_our_descendants(const struct held *held, struct user_regs_struct registers) {
    struct user_regs_struct call = registers;
    SET_CALL(call, SYS_prctl, PR_SET_PTRACER, (unsigned)getpid(), 0);
    return put_code(held, CALL_KERNEL) && set_registers(held->pid, call) && advance(held->pid) && advance(held->pid) &&
           set_registers(held->pid, registers);
}

bool tracee_hold(pid_t pid, struct held *held) {
    struct user_regs_struct registers;
    return open_start(pid, held, &registers) &&
           (yama_scope(NULL) != 1 || geteuid() == 0 || admit_our_descendants(held, registers)) &&
           put_code(held, JUMP_TO_ITSELF) && ptrace(PTRACE_DETACH, pid, 0L, 0L) == 0;
}

bool held_release(struct held *held) {
    bool done = put_code(held, held->code);
    closep(&held->memory);
    return done;
}

/* What the kernel told the program at its start. */
static uint64_t auxiliary_value(pid_t pid, uint64_t type) {
    AUTO_BUFFER struct buffer bytes = {0};
    file_read(PATH("/proc/%d/auxv", pid), 1 << 16, &bytes);
    for (Elf64_auxv_t entry; bytes.length >= sizeof entry; buffer_drop(&bytes, sizeof entry)) {
        memcpy(&entry, bytes.data, sizeof entry);
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

static bool open_code(pid_t pid, uint64_t address, struct held *held) {
    *held = (struct held){pid, open(PATH("/proc/%d/mem", pid), O_RDWR | O_CLOEXEC), address};
    if (pread(held->memory, held->code, CODE_SIZE, (off_t)address) != CODE_SIZE)
        closep(&held->memory);
    return held->memory >= 0;
}

/* That file ends with the pc. */
bool tracee_hold_child(pid_t pid, struct held *held) {
    AUTO_FREE char *call = process_file(pid, "syscall");
    return call && strrchr(call, ' ') && open_code(pid, strtoull(strrchr(call, ' '), NULL, 16), held) &&
           put_code(held, JUMP_TO_ITSELF);
}

/* No thread runs the program's first instruction any more. */
void tracee_admit_descendants(pid_t thread) {
    struct user_regs_struct registers;
    struct held entry;
    if (yama_scope(NULL) != 1 || !get_registers(thread, &registers) ||
        !open_code(thread, auxiliary_value(thread, AT_ENTRY), &entry))
        return;
    struct user_regs_struct at_entry = registers;
    PC(at_entry) = entry.address;
    admit_our_descendants(&entry, at_entry);
    set_registers(thread, registers);
    held_release(&entry);
}

/* The kernel withholds the rights of a setuid program from a traced process. If this is one, it is let go to start the
 * program once more. A new stack starts with the number of arguments, the arguments and the variables. */
static bool let_gain_rights(pid_t pid) {
    AUTO_FREE char *program = xformat("/proc/%d/exe", pid);
    struct user_regs_struct registers;
    struct held start = {.memory = -1};
    struct stat status;
    uint64_t count = 0;
    bool has_rights = geteuid() != 0 && stat(program, &status) == 0 &&
                      (status.st_mode & (S_ISUID | S_ISGID) || getxattr(program, "security.capability", NULL, 0) > 0);
    bool can = has_rights && open_start(pid, &start, &registers) &&
               pread(start.memory, &count, sizeof count, (off_t)SP(registers)) == sizeof count;
    if (can)
        SET_CALL(registers, SYS_execve, auxiliary_value(pid, AT_EXECFN), SP(registers) + 8,
                 SP(registers) + 8 * (count + 2));
    can = can && put_code(&start, CALL_KERNEL) && set_registers(pid, registers);
    closep(&start.memory);
    return can && ptrace(PTRACE_DETACH, pid, 0L, 0L) == 0;
}

void tracee_pass(pid_t pid, int status) {
    int event = status >> 16;
    /* With any other signal than SIGTRAP, that event is a stop which is to last. */
    if (event != PTRACE_EVENT_EXEC || !let_gain_rights(pid))
        ptrace(event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP ? PTRACE_LISTEN : PTRACE_CONT, pid, 0L,
               (long)(event ? 0 : WSTOPSIG(status)));
}
