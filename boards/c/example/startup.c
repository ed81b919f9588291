/* What a vendor's kit would provide: a reset handler and a console. */
#include <stdint.h>

enum { SYS_WRITE0 = 0x04, SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };

extern uint32_t data_source[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { semihost(SYS_WRITE0, text); }

void print_number(int number) {
    if (number < 0) {
        print("-");
        number = -number;
    }
    if (number >= 10) {
        print_number(number / 10);
    }
    print((char[]){(char)('0' + number % 10), 0});
}

static void finish(uint32_t status) {
    semihost(SYS_EXIT_EXTENDED, (uint32_t[]){APPLICATION_EXIT, status});
}

static void fault(void) { finish(1); }

void reset(void) {
    /* The library uses the floating-point unit. */
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb; isb" ::: "memory");
    for (uint32_t *word = data_start; word < bss_end; word++) {
        *word = word < data_end ? data_source[word - data_start] : 0;
    }
    finish((uint32_t)main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
