/* The source of the programs and libraries that manifest.c looks for. */
int main(void) {
    return 0;
}
