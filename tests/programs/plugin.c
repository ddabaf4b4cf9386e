/* A library with some of the symbols that cuda-gdbserver looks for in libcuda. */
#ifndef EDITION
#define EDITION 1
#endif

/* Not cudbgIpcFlag: with that, cuda-gdb takes the library for the real driver, and crashes. */
unsigned cudbgSessionId, cudbgApiClientPid;

int plugin_work(int value);
int plugin_work(int value) {
    int edition = EDITION;
    return value + edition;
}
