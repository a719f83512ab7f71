/* A plugin for qemu 7.2 that counts the instructions of a program with one thread. It keeps the count in the first
   8 bytes of the file that its argument `counter` names, where the program itself can read it. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Debian does not package qemu's header for plugins, so the three functions that this needs are declared here. */
typedef struct qemu_plugin_tb Block;
enum { ADD_TO_UINT64 = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, Block *));
void qemu_plugin_register_vcpu_tb_exec_inline(Block *block, int operation, void *target, uint64_t operand);
size_t qemu_plugin_tb_n_insns(const Block *block);

int qemu_plugin_version = 1;

static uint64_t *count;

/* qemu translates a block of instructions once, and the addition then runs each time that the block does. */
static void on_translation(uint64_t plugin, Block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_TO_UINT64, count, qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    const char prefix[] = "counter=";
    if (argc != 1 || strncmp(argv[0], prefix, strlen(prefix))) {
        fputs("this plugin takes one argument, counter=FILE\n", stderr);
        return 1;
    }
    int file = open(argv[0] + strlen(prefix), O_RDWR);
    if (file < 0 || (count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED) {
        perror(argv[0]);
        return 1;
    }
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    return 0;
}
